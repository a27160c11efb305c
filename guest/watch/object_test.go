//go:build linux

package watch

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestTheObjectAndItsTypesMatchTheSource(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs clang")
	}
	if _, err := exec.LookPath("clang-14"); err != nil && os.Getenv("CI") == "" {
		t.Skip("this system has no clang-14, and another version compiles other bytes; CI never skips this")
	}
	fresh := t.TempDir()
	if output, err := exec.Command("bpf/generate.sh", fresh).CombinedOutput(); err != nil {
		t.Fatalf("compile bpf/watch.c: %v\n%s\nIt needs clang-14, llvm-14 and libbpf-dev, which `scripts/setup test` installs on Debian 12.", err, output)
	}
	for _, name := range []string{"kernel_bpfel.o", "kernel_bpfel.go"} {
		committed, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		generated, err := os.ReadFile(filepath.Join(fresh, name))
		if err != nil {
			t.Fatal(err)
		}
		if !bytes.Equal(committed, generated) {
			t.Errorf("%s is not what bpf/watch.c gives. If you changed the source or cilium/ebpf, run `go generate ./guest/watch` "+
				"and commit both files. If not, your clang-14 or libbpf-dev differs from Debian 12's: run the test there.", name)
		}
	}
}
