//go:build linux

package confine

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// signaller signals a thread of its own, as QEMU does to stop a processor, and asks whether it could signal its parent.
const signaller = `
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static void *idle(void *unused) { for (;;) sleep(1); }

int main(void) {
	pthread_t thread;
	signal(SIGUSR1, SIG_IGN);
	printf("own thread: %d\n", pthread_create(&thread, NULL, idle, NULL) || pthread_kill(thread, SIGUSR1));
	printf("parent: %ld\n", syscall(SYS_tkill, getppid(), 0));
}`

func TestAMuslProgramSignalsOnlyItsOwnThreads(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs a compiler")
	}
	program := filepath.Join(t.TempDir(), "signaller")
	compile := exec.Command("musl-gcc", "-x", "c", "-o", program, "-")
	compile.Stdin = strings.NewReader(signaller)
	if output, err := compile.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	expect := func(cmd *exec.Cmd, want string) {
		t.Helper()
		if output, err := cmd.CombinedOutput(); err != nil || string(output) != want {
			t.Errorf("got %q, %v; want %q", output, err, want)
		}
	}
	expect(exec.Command(program), "own thread: 0\nparent: 0\n")

	cmd, err := Command(Policy{Calls: Program}, program)
	if !signalsAreScoped() && err != nil {
		t.Skipf("it is refused, as it must be on this kernel: %v", err)
	}
	if err != nil {
		t.Fatal(err)
	}
	expect(cmd, "own thread: 0\nparent: -1\n")
}

func TestAKernelThatCannotScopeSignalsGivesNoTkill(t *testing.T) {
	calls, err := withThreadSignals(Program, "/lib64/ld-linux-x86-64.so.2", false)
	if err != nil || slices.Contains(calls, "tkill") {
		t.Errorf("with glibc: %v, %v", calls, err)
	}
	if _, err := withThreadSignals(Program, "/lib/ld-musl-x86_64.so.1", false); err == nil {
		t.Error("a program that needs tkill is not refused")
	}
}
