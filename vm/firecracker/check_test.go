//go:build linux

package firecracker

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"atelier/vm"
	"atelier/vm/confine"
)

func TestATrialSaysWhyBubblewrapFailed(t *testing.T) {
	const refusal = "bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted" // under Ubuntu 24.04's AppArmor
	dir := t.TempDir()
	for name, body := range map[string]string{program: "", confine.Namespaces: "echo '" + refusal + "' >&2; exit 1"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+body), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", dir)
	if err := Try(t.Context(), vm.TCG); err == nil || !strings.Contains(err.Error(), refusal) {
		t.Errorf("got %v", err)
	}
}
