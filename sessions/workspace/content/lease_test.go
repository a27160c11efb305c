package content

import (
	"io"
	"strings"
	"testing"
)

func TestALeaseKeepsContentFromPrune(t *testing.T) {
	store := &Store{Dir: t.TempDir()}
	prune := func() {
		if _, err := store.Prune(nil); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := store.Put(File, strings.NewReader("old")); err != nil {
		t.Fatal(err)
	}
	lease := store.Lease()
	var entries []Entry
	for _, source := range []io.Reader{
		strings.NewReader("old"),
		strings.NewReader("new"),
		io.MultiReader(strings.NewReader(strings.Repeat("x", 2*inMemory)), atEnd(prune)),
	} {
		entry, err := lease.Put(File, source)
		if err != nil {
			t.Fatal(err)
		}
		entries = append(entries, entry)
	}
	for _, leased := range []bool{true, false} {
		prune()
		for i, entry := range entries {
			if store.Holds(entry) != leased {
				t.Errorf("with leased=%t, entry %d is stored: %t", leased, i, !leased)
			}
		}
		lease.Release()
	}
}

// atEnd is an empty reader that calls itself.
type atEnd func()

func (f atEnd) Read([]byte) (int, error) {
	f()
	return 0, io.EOF
}
