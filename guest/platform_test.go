//go:build linux

package guest

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestHyperVDisksAreFoundByLUN(t *testing.T) {
	devices, dev := t.TempDir(), t.TempDir()
	for address, name := range map[string]string{"0:0:0:0": "sdb", "0:0:0:3": "sda", "0:0:0:13": "sdc"} {
		if err := os.MkdirAll(filepath.Join(devices, address, "block", name), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(dev, name), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for slot, want := range map[int]string{systemSlot: "sdb", dataSlot: "sda"} {
		if got, err := awaitLUN(devices, dev, slot, time.Minute); got != filepath.Join(dev, want) {
			t.Errorf("slot %d is %q, want %s: %v", slot, got, want, err)
		}
	}
	if got, err := awaitLUN(devices, dev, baseSlot, 10*time.Millisecond); err == nil {
		t.Errorf("an empty slot is %q", got)
	}
}
