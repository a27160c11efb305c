//go:build linux

package snapshot

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const testMemory = 8 << 20

func blankRAM(t *testing.T) *os.File {
	t.Helper()
	ram, err := os.Create(filepath.Join(t.TempDir(), "ram"))
	if err != nil || ram.Truncate(testMemory) != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = ram.Close() })
	return ram
}

// saved returns a snapshot of memory that has holes, short runs and one over the limit.
func saved(t *testing.T) (dir string, content []byte) {
	t.Helper()
	dir, content = t.TempDir(), make([]byte, testMemory)
	ram, random := blankRAM(t), rand.NewChaCha8([32]byte{})
	for _, span := range [][2]int{{0, 1}, {5000, 9000}, {2 << 20, 5 << 20}, {testMemory - 3, testMemory}} {
		_, _ = random.Read(content[span[0]:span[1]])
		if _, err := ram.WriteAt(content[span[0]:span[1]], int64(span[0])); err != nil {
			t.Fatal(err)
		}
	}
	if err := SaveMemory(dir, ram); err != nil {
		t.Fatal(err)
	}
	return dir, content
}

func TestMemoryComesBackWhole(t *testing.T) {
	dir, want := saved(t)
	ram := blankRAM(t)
	err := LoadMemory(dir, ram)
	if got, _ := os.ReadFile(ram.Name()); err != nil || !bytes.Equal(got, want) {
		t.Errorf("the memory differs; error %v", err)
	}
}

func TestDamageIsNoticed(t *testing.T) {
	for _, file := range []string{memoryFile, indexFile} {
		for name, damage := range map[string]func([]byte) []byte{
			"a flipped bit": func(b []byte) []byte { b[len(b)/2] ^= 1; return b },
			"cut short":     func(b []byte) []byte { return b[:len(b)/2] },
			"emptied":       func([]byte) []byte { return nil },
		} {
			dir, _ := saved(t)
			content, err := os.ReadFile(filepath.Join(dir, file))
			if err != nil {
				t.Fatal(err)
			}
			if err := os.WriteFile(filepath.Join(dir, file), damage(content), 0o600); err != nil {
				t.Fatal(err)
			}
			if err := LoadMemory(dir, blankRAM(t)); !errors.Is(err, ErrDamaged) {
				t.Errorf("%s, %s: got %v", file, name, err)
			}
		}
	}
}
