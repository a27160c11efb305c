//go:build linux

package confine

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/goleak"
	"golang.org/x/sys/unix"
)

// attempts are made by a child, in a folder of the test's own, on the test's own process.
var attempts = []struct {
	name    string
	allowed bool
	try     func() error
}{
	{"read a listed file", true, func() error { return open("readable", unix.O_RDONLY) }},
	{"write a listed file", true, func() error { return open("writable", unix.O_RDWR) }},
	{"write a file listed for reading", false, func() error { return open("readable", unix.O_WRONLY) }},
	{"read another file", false, func() error { return open("private", unix.O_RDONLY) }},
	{"make a file", false, func() error { return open("new", unix.O_CREAT|unix.O_WRONLY) }},
	{"change a file's mode", false, func() error { return os.Chmod("private", 0o600) }},
	{"truncate a file", false, func() error { return os.Truncate("private", 0) }},
	{"remove a file", false, func() error { return os.Remove("spare") }},
	{"open its parent's memory", false, func() error { return open(fmt.Sprintf("/proc/%d/maps", os.Getppid()), unix.O_RDONLY) }},
	{"signal its parent", false, func() error { return unix.Kill(os.Getppid(), 0) }},
	{"signal its parent's thread", false, func() error { return unix.Tgkill(os.Getppid(), os.Getppid(), 0) }},
	{"aim a descriptor's signals", false, func() error { _, err := unix.FcntlInt(1, unix.F_SETOWN, os.Getpid()); return err }},
	{"make a TCP socket", false, func() error { _, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0); return err }},
	{"make a datagram pair", false, func() error { _, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM, 0); return err }},
	{"make a stream pair", true, func() error { _, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0); return err }},
	{"reach a unix socket", false, func() error { _, err := net.Dial("unix", "socket"); return err }},
	{"start a process", false, func() error { return exec.Command("/proc/self/exe", "-test.run=^$").Run() }},
}

func open(name string, flags int) error {
	_, err := unix.Open(name, flags, 0o600)
	return err
}

func TestMain(m *testing.M) {
	if len(os.Args) != 2 || os.Args[1] != "attempt" {
		goleak.VerifyTestMain(m)
		return
	}
	for _, attempt := range attempts {
		fmt.Printf("%s: %v\n", attempt.name, attempt.try())
	}
	status, _ := os.ReadFile("/proc/self/status")
	fmt.Printf("%d variables\n%s", len(os.Environ()), status)
}

func runAttempts(t *testing.T, prepare func(dir string) *exec.Cmd) string {
	dir := t.TempDir()
	t.Chdir(dir)
	listener, err := net.Listen("unix", "socket")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	for _, name := range []string{"readable", "writable", "private", "spare"} {
		if err := os.WriteFile(name, nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	output, err := prepare(dir).CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return string(output)
}

func TestAConfinedProgramDoesOnlyWhatItsPolicyLists(t *testing.T) {
	output := runAttempts(t, func(dir string) *exec.Cmd {
		self, _ := os.Executable()
		cmd, err := Command(Policy{
			Read:  []string{filepath.Join(dir, "readable"), "/proc/self/status", "/no/such/file"},
			Write: []string{filepath.Join(dir, "writable")},
			Calls: append([]string{"socketpair"}, Program...),
		}, self, "attempt")
		if err != nil {
			t.Fatal(err)
		}
		return cmd
	})
	for _, attempt := range attempts {
		if !strings.Contains(output, attempt.name+": ") || strings.Contains(output, attempt.name+": <nil>") != attempt.allowed {
			t.Errorf("%s: want allowed = %v in\n%s", attempt.name, attempt.allowed, output)
		}
	}
	for _, line := range []string{"\n0 variables", "NoNewPrivs:\t1", "Seccomp:\t2", "CapPrm:\t0000000000000000"} {
		if !strings.Contains(output, line) {
			t.Errorf("%q is missing from\n%s", line, output)
		}
	}
}

func TestEachAttemptSucceedsUnconfined(t *testing.T) {
	output := runAttempts(t, func(string) *exec.Cmd { return exec.Command("/proc/self/exe", "attempt") })
	for _, attempt := range attempts {
		if !strings.Contains(output, attempt.name+": <nil>") {
			t.Errorf("%s fails by itself:\n%s", attempt.name, output)
		}
	}
}
