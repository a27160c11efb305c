//go:build linux

package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"go.uber.org/goleak"
	"golang.org/x/sys/unix"

	"atelier/guest/cage"
	"atelier/guest/files"
)

const overlayVariable = "ATELIER_TEST_OVERLAYS"

// overlays is set where the rig's workspaces are real overlays. That needs root; others get plain folders.
var overlays = os.Getenv(overlayVariable) == "1"

// runTests runs them again in a mount namespace of their own, if this machine can mount an overlay there.
func runTests(m *testing.M) int {
	const probe = `mkdir "$0/l" "$0/u" "$0/w" && mount -t overlay -o "lowerdir=$0/l,upperdir=$0/u,workdir=$0/w,redirect_dir=on" overlay "$0/l"`
	apart := func(command *exec.Cmd) error {
		command.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
		return command.Run()
	}
	dir, err := os.MkdirTemp("", "overlay-")
	defer os.RemoveAll(dir)
	// A fuzzer's workers are handed descriptors, which a second start would lose.
	isWorker := len(os.Args) > 1 && os.Args[1] == "-test.fuzzworker"
	if _, decided := os.LookupEnv(overlayVariable); decided || isWorker || err != nil || apart(exec.Command("sh", "-c", probe, dir)) != nil {
		return runAndCheckLeaks(m)
	}
	again := exec.Command(os.Args[0], os.Args[1:]...)
	again.Env, again.Stdout, again.Stderr = append(os.Environ(), overlayVariable+"=1"), os.Stdout, os.Stderr
	if apart(again) != nil {
		return 1
	}
	return 0
}

func runAndCheckLeaks(m *testing.M) int {
	if code := m.Run(); code != 0 {
		return code
	}
	// The fuzzing coordinator listens for signals for as long as the process lives.
	if err := goleak.Find(goleak.IgnoreAnyFunction("os/signal.NotifyContext.func1")); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

// rigDisk keeps each workspace in a folder of the rig's.
type rigDisk struct{ *rig }

func (r *rig) kept(name string) string { return r.top + "/disk-" + name }

// cage is the folder that a cage would have as its workspace.
func (r *rig) cage(name string) string { return r.kept(name) + "/workspace" }

func (d rigDisk) AddLayer(name string, image io.Reader) error {
	data, err := io.ReadAll(image)
	return errors.Join(err, os.MkdirAll(d.kept(name), 0o755), os.WriteFile(d.kept(name)+"/layer", data, 0o600))
}

func (d rigDisk) Mount(name string, create bool) (files.Mounted, error) {
	dir, mounted := d.kept(name), files.Mounted{Folders: cage.Folders{Workspace: d.cage(name)}, Upper: d.cage(name)}
	lower := mounted.Workspace
	if overlays {
		lower, mounted.Upper = dir+"/lower", dir+"/upper"
	}
	if create {
		for _, folder := range []string{mounted.Workspace, mounted.Upper, dir + "/work", dir + "/home"} {
			check(d, os.MkdirAll(folder, 0o755))
		}
		unpack(d, d.image, lower)
		if _, err := os.Stat(dir + "/layer"); err == nil {
			unpack(d, dir+"/layer", lower)
		}
	}
	if _, err := os.Stat(mounted.Upper); err != nil || !overlays {
		return mounted, err
	}
	d.unmount(name)
	check(d, d.shared.Trim(dir))
	var err error
	mounted.Shared, err = d.shared.Below(dir, "upper")
	check(d, errors.Join(err, os.MkdirAll(mounted.Workspace, 0o755)))
	lower = strings.Join(append(slices.Clone(mounted.Shared), lower), ":")
	options := fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s/work,redirect_dir=on,index=off,metacopy=off", lower, mounted.Upper, dir)
	return mounted, unix.Mount("workspace", mounted.Workspace, "overlay", 0, options)
}

func (d rigDisk) unmount(name string) { _ = unix.Unmount(d.cage(name), unix.MNT_DETACH) }

func (d rigDisk) Drop(name string) error {
	d.unmount(name)
	return errors.Join(os.RemoveAll(d.kept(name)), d.shared.Sweep())
}

func (d rigDisk) Fork(ctx context.Context, from, to string, inUse bool) error {
	if !overlays {
		return copyFolders(ctx, []string{d.kept(from)}, d.kept(to))
	}
	if !inUse {
		d.unmount(from)
	}
	if err := d.shared.Fork(ctx, d.kept(from), d.kept(to), inUse); err != nil {
		return err
	}
	return copyFolders(ctx, []string{d.kept(from) + "/lower"}, d.kept(to))
}

func copyFolders(ctx context.Context, folders []string, into string) error {
	return exec.CommandContext(ctx, "cp", slices.Concat([]string{"-a"}, folders, []string{into})...).Run()
}

func (d rigDisk) Used() (int64, error) { return d.used.Load(), nil }

func (d rigDisk) Move(from, to string) (size int64, err error) {
	d.unmount(from)
	_ = os.Rename(d.kept(from), d.kept(to))
	_ = fs.WalkDir(os.DirFS(d.kept(to)), ".", func(_ string, entry fs.DirEntry, err error) error {
		if err == nil {
			info, _ := entry.Info()
			size += info.Size()
		}
		return err
	})
	return size, nil
}

// end closes the project and unmounts its workspaces.
func (r *rig) end() {
	if r.Project != nil {
		r.Close()
	}
	names, _ := fs.Glob(os.DirFS(r.top), "disk-*")
	for _, name := range names {
		rigDisk{r}.unmount(name[len("disk-"):])
	}
}
