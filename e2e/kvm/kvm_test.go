//go:build linux

// Package kvm runs the tests that depend on the accelerator under real KVM. QEMU emulates a
// processor with virtualisation extensions, and on it a Debian host that has a /dev/kvm of its own.
// That shows what KVM and QEMU do, but nothing of speed or of a real processor.
package kvm

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"atelier/vm"
)

var wanted = flag.Bool("kvm", false, "run the tests under KVM, which takes many minutes")

func TestUnderKVM(t *testing.T) {
	if !*wanted {
		t.Skip("`make test-kvm` runs it")
	}
	// Only the user's word leads to this machine's KVM: some have a /dev/kvm that must not be opened.
	if vm.Asked(vm.KVM) {
		suite := command(t, "env", "ATELIER_ACCEL=kvm", "bash", "suite.sh")
		suite.Dir = t.TempDir()
		buildSuite(t, suite.Dir)
		check(t, suite.Run())
		return
	}
	host := newHost(t)
	buildSuite(t, filepath.Join(host.home(), "suite"))
	host.addImages()
	if !strings.Contains(host.run(), "The suite ended with status 0.") {
		t.Fatal("the suite did not pass in the emulated host")
	}
}

// buildSuite puts suite.sh in dir, with the programs that it runs.
func buildSuite(t *testing.T, dir string) {
	check(t, os.MkdirAll(dir, 0o755))
	run(t, "make", "--no-print-directory", "-C", "../..", "build", "GUEST_ARCH="+vm.GuestArch, "GOARCH="+vm.GuestArch, "BIN="+filepath.Join(dir, "atelier"))
	build := command(t, "go", "test", "-c", "-trimpath", "-vet", "off", "-tags", "prebuilt", "-o", dir, "atelier/e2e", "atelier/e2e/conformance", "atelier/vm/qemu")
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOARCH="+vm.GuestArch)
	check(t, build.Run())
	run(t, "cp", "testdata/suite.sh", dir)
}

// command shows its output as it comes, and ends with the test, however that ends.
func command(t *testing.T, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

func run(t *testing.T, program string, args ...string) {
	t.Helper()
	if err := command(t, program, args...).Run(); err != nil {
		t.Fatalf("%s: %v", program, err)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
