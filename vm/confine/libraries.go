//go:build linux

package confine

import (
	"context"
	"debug/elf"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"atelier/vm"
)

// systemLibraries is where a distribution's own programs find theirs.
var systemLibraries = []string{
	"/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/etc/ld.so.cache", "/etc/ld-musl-x86_64.path", "/etc/ld-musl-aarch64.path",
}

// FromDistribution reports whether the program at path keeps to the system's usual folders.
// Asking such a program where its files are would only slow each start.
func FromDistribution(path string) bool { return filepath.Dir(path) == "/usr/bin" }

// loaderOf returns the dynamic loader that a program names. A static program names none, nor does
// a file that cannot be read as one, which fails when it is started.
func loaderOf(path string) string {
	program, err := elf.Open(path)
	if err != nil {
		return ""
	}
	defer program.Close()
	for _, segment := range program.Progs {
		if segment.Type == elf.PT_INTERP {
			name, _ := io.ReadAll(segment.Open())
			return strings.TrimRight(string(name), "\x00")
		}
	}
	return ""
}

// listedLibrary matches a line such as "libz.so.1 => /opt/lib/libz.so.1 (0x7f2e)", of glibc's or of musl's.
var listedLibrary = regexp.MustCompile(`(?m)^\t(?:.* => )?(/.*) \(0x[0-9a-f]+\)$`)

// libraries returns what a program needs to be loaded. Homebrew, Guix, Nix and conda keep libraries
// in folders that may also hold the user's files, so the loader is asked, and only what it names is added.
func libraries(path, loader string) ([]string, error) {
	needed := slices.Clone(systemLibraries)
	if loader == "" || FromDistribution(path) {
		return needed, nil
	}
	list, err := Ask(loader, "--list", path)
	if err != nil {
		return nil, fmt.Errorf("find the libraries of %s: %w", path, err)
	}
	for _, found := range listedLibrary.FindAllStringSubmatch(list, -1) {
		covered := slices.ContainsFunc(systemLibraries, func(dir string) bool { return strings.HasPrefix(found[1], dir+"/") })
		if !covered {
			needed = append(needed, found[1])
		}
	}
	return needed, nil
}

// Ask returns what a program prints in the empty environment that it would have under Command.
// It is not confined, so it must be given nothing of a guest's.
func Ask(path string, args ...string) (string, error) {
	ctx, cancel := vm.WithAnswerTime(context.Background())
	defer cancel()
	var complaints vm.Tail
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env = []string{}
	cmd.Stderr = &complaints
	output, err := cmd.Output()
	if err != nil {
		return "", vm.WithOutput(err, complaints.String())
	}
	return string(output), nil
}
