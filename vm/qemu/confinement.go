//go:build linux

package qemu

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"atelier/vm"
	"atelier/vm/confine"
	"atelier/vm/install"
)

// confined prepares a QEMU that can open only its own files and the machine's, and can make no
// socket. Its -sandbox option then takes away the exec that started it.
func confined(config vm.Config, args []string) (*exec.Cmd, error) {
	path, err := locate()
	if err != nil {
		return nil, err
	}
	firmware, err := firmwareOf(path)
	if err != nil {
		return nil, err
	}
	policy := confine.Policy{
		Run:   modulesOf(path),
		Read:  append(firmware, config.Kernel, config.Initramfs, config.Disks.System, config.Disks.Toolbox, config.Disks.Base),
		Write: []string{config.Disks.Data, os.DevNull}, // QEMU tries out locking on the second
		Calls: confine.Program,
	}
	if config.Accelerator == vm.KVM {
		policy.Write = append(policy.Write, "/dev/kvm")
	}
	return confine.Command(policy, path, args...)
}

// locate returns QEMU's file, or says how to get it.
func locate() (string, error) {
	path, err := confine.Locate(native.program)
	if errors.Is(err, exec.ErrNotFound) {
		return "", fmt.Errorf("%s is not on the PATH; %s", native.program, install.Advice(install.QEMU))
	}
	return path, err
}

// firmwareOf returns the firmware of the QEMU at path. It names each file, because some are links to
// other packages, and a folder such as ~/.local/share/qemu may also hold the user's disks.
func firmwareOf(path string) ([]string, error) {
	dirs := []string{"/usr/share/qemu", "/usr/share/qemu-kvm", "/usr/share/qemu-firmware", "/usr/share/seabios"}
	if !confine.FromDistribution(path) {
		list, err := confine.Ask(path, "-L", "help")
		if err != nil {
			return nil, fmt.Errorf("%s fails when it is asked for its firmware: %w; `atelier doctor` says how to get a QEMU that works", path, err)
		}
		dirs = strings.Split(strings.TrimSpace(list), "\n")
	}
	var files []string
	for _, dir := range dirs {
		files = append(files, filesIn(dir, "*.bin")...)
	}
	return files, nil
}

// modulesOf returns what the QEMU at path may load once it runs. Some builds have the emulator itself there.
func modulesOf(path string) []string {
	if confine.FromDistribution(path) {
		return nil // they are among the system's libraries
	}
	prefix := filepath.Dir(filepath.Dir(path))
	return slices.Concat(filesIn(prefix, "lib*/qemu/*.so"), filesIn(prefix, "lib/*-linux-*/qemu/*.so"))
}

// filesIn is filepath.Glob for a folder whose own name is no pattern.
func filesIn(dir, pattern string) []string {
	files, _ := fs.Glob(os.DirFS(dir), pattern) // only a bad pattern fails
	for i, name := range files {
		files[i] = filepath.Join(dir, name)
	}
	return files
}
