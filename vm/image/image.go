// Package image builds and caches what a machine boots from: Debian's kernel, the system disk,
// the toolbox, and an initramfs with our own programs.
package image

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"

	"atelier/vm"
)

// layout changes whenever the same recipe would give different files.
const layout = 1

const (
	diskFile      = "disk.erofs"
	digestFile    = "sha256"
	kernelFile    = "vmlinuz"
	plainFile     = "vmlinux"
	initramfsFile = "initramfs.cpio"
)

// Set is one bootable set of files.
type Set struct {
	// Kernel is as Debian ships it, and places itself at a random address.
	Kernel string
	// PlainKernel is unpacked: it starts sooner, at a fixed address.
	PlainKernel string
	Initramfs   string
	System      string
	Toolbox     string
	// ID changes with the content of any of them.
	ID string
}

// In returns the set for a hypervisor that may load only one form of kernel.
func (s Set) In(form vm.KernelForm) Set {
	switch form {
	case vm.ShippedKernel:
		s.PlainKernel = s.Kernel
	case vm.PlainKernel:
		s.Kernel = s.PlainKernel
	}
	return s
}

// Progress is told of each step of a build. It may be called from several goroutines.
type Progress func(step string)

func diskEntries(cache, arch string) (system, toolbox entry) {
	system.dir = entryPath(cache, "system", layout, arch, systemRecipe(arch), modules)
	system.build = func(ctx context.Context, dir string, progress Progress) error {
		return buildSystem(ctx, arch, dir, progress)
	}
	toolbox.dir = entryPath(cache, "toolbox", layout, arch, toolboxRecipe, toolboxEtc)
	toolbox.build = func(ctx context.Context, dir string, progress Progress) error {
		return buildToolbox(ctx, arch, dir, progress)
	}
	return system, toolbox
}

// EnsureDisks gets what comes from Debian, unless it is in cache. A release downloads it, and any other build makes it.
func EnsureDisks(ctx context.Context, cache string, progress Progress) error {
	if releaseURL != "" {
		return download(ctx, cache, releaseURL, releaseSum, progress)
	}
	return buildDisks(ctx, cache, vm.GuestArch, progress)
}

func buildDisks(ctx context.Context, cache, arch string, progress Progress) error {
	system, toolbox := diskEntries(cache, arch)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return toolbox.ensure(ctx, progress) })
	group.Go(func() error { return system.ensure(ctx, progress) })
	return group.Wait()
}

// Ensure returns the images in cache, and first builds those that are missing.
func Ensure(ctx context.Context, cache string, progress Progress) (Set, error) {
	if err := EnsureDisks(ctx, cache, progress); err != nil {
		return Set{}, err
	}
	system, toolbox := diskEntries(cache, vm.GuestArch)
	boot, err := bootEntry(cache)
	if err != nil {
		return Set{}, err
	}
	if err := boot.ensure(ctx, progress); err != nil {
		return Set{}, err
	}
	return Set{
		Kernel:      filepath.Join(system.dir, kernelFile),
		PlainKernel: filepath.Join(system.dir, plainFile),
		Initramfs:   filepath.Join(boot.dir, initramfsFile),
		System:      filepath.Join(system.dir, diskFile),
		Toolbox:     filepath.Join(toolbox.dir, diskFile),
		ID:          filepath.Base(boot.dir),
	}, nil
}

// bootEntry is the initramfs for these programs and the disks in cache.
func bootEntry(cache string) (entry, error) {
	system, toolbox := diskEntries(cache, vm.GuestArch)
	var digests []string
	for _, dir := range []string{system.dir, toolbox.dir} {
		digest, err := os.ReadFile(filepath.Join(dir, digestFile))
		if err != nil {
			return entry{}, fmt.Errorf("%w; delete %s to have it built again", err, dir)
		}
		digests = append(digests, strings.TrimSpace(string(digest)))
	}
	return entry{entryPath(cache, "boot", digests, programsDigest()), func(ctx context.Context, dir string, progress Progress) error {
		return buildInitramfs(ctx, filepath.Join(dir, initramfsFile), system.dir, progress)
	}}, nil
}
