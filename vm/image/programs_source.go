//go:build !prebuilt

package image

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"atelier"
	"atelier/vm"
	"atelier/vm/install"
)

// programsDigest takes Go's version from this binary, so that installing Atelier with a newer Go also
// brings that Go's fixes to the guest. Asking the go command would slow every start.
func programsDigest() string { return sourceDigest(runtime.Version()) }

func sourceDigest(goVersion string) string {
	digest := sha256.New()
	_, _ = fmt.Fprintln(digest, goVersion)
	// An embedded file system cannot fail.
	_ = fs.WalkDir(atelier.GuestSource, ".", func(name string, _ fs.DirEntry, _ error) error {
		content, _ := atelier.GuestSource.ReadFile(name)
		_, _ = fmt.Fprintf(digest, "%q %d %s", name, len(content), content)
		return nil
	})
	return fmt.Sprintf("%x", digest.Sum(nil))
}

func programs(ctx context.Context, progress Progress) (supervisor, launcher []byte, err error) {
	progress("compiling the guest's programs")
	built, err := compile(ctx, "supervisor", "launcher")
	return built["supervisor"], built["launcher"], err
}

// Probe returns the program that `atelier verify` runs in a cage. It is part of no image.
func Probe(ctx context.Context) ([]byte, error) {
	built, err := compile(ctx, "probe")
	return built["probe"], err
}

// compile builds programs from the source that a binary from `go install` carries.
func compile(ctx context.Context, names ...string) (map[string][]byte, error) {
	dir, err := os.MkdirTemp("", "atelier-guest-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if err := os.CopyFS(dir, atelier.GuestSource); err != nil {
		return nil, err
	}
	build := exec.CommandContext(ctx, "go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", ".")
	for _, name := range names {
		build.Args = append(build.Args, "./guest/cmd/"+name)
	}
	build.Dir = dir
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+vm.GuestArch, "GOWORK=off")
	output, err := build.CombinedOutput()
	if errors.Is(err, exec.ErrNotFound) {
		return nil, fmt.Errorf("compiling the guest's programs needs Go on the PATH; %s", install.Advice(install.Go))
	}
	if err != nil {
		return nil, fmt.Errorf("compile the guest's programs: %w\n%s", err, output)
	}
	built := map[string][]byte{}
	for _, name := range names {
		if built[name], err = os.ReadFile(filepath.Join(dir, name)); err != nil {
			return nil, err
		}
	}
	return built, nil
}
