//go:build linux

package qemu

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"atelier/vm"
)

func TestAnOldQEMUThatStartsIsRefused(t *testing.T) {
	m, qemu := scripted(t)
	for v, want := range map[version]error{{6, 2, 0}: ErrTooOld, {7, 1, 94}: ErrTooOld, {7, 2, 0}: nil, {10, 0, 13}: nil} {
		startup := begin(t.Context(), m.awaitStartup)
		qemu.Answer(qemu.Expect("query-version"), fmt.Sprintf(`{"qemu": {"major": %d, "minor": %d, "micro": %d}}`, v.Major, v.Minor, v.Micro))
		if err := <-startup; !errors.Is(err, want) {
			t.Errorf("%v: got %v", v, err)
		}
	}
}

func TestAQEMUThatEndsAtOnceIsNamedIfItIsOld(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	for number, want := range map[string]string{"6.2.0": "is version 6.2.0, which is too old; install QEMU 7.2", "11.1.4": "QEMU ended: exit status 1"} {
		// It answers --version, and cannot run in the confinement, which leaves its interpreter out.
		script := "#!/bin/sh\necho 'QEMU emulator version " + number + " (Debian)'"
		if err := os.WriteFile(filepath.Join(dir, Program()), []byte(script), 0o700); err != nil {
			t.Fatal(err)
		}
		m := newMachine(vm.Config{Dir: t.TempDir(), Accelerator: vm.TCG, CPUs: 1, MemoryMiB: 512})
		err := m.Start(t.Context())
		m.Stop()
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", number, err)
		}
		if tried := Try(t.Context(), vm.TCG); errors.Is(tried, ErrTooOld) != errors.Is(err, ErrTooOld) {
			t.Errorf("%s: a trial start got %v", number, tried)
		}
	}
}
