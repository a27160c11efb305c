package hcs

import (
	"os"
	"testing"
)

// All projects' links lead to the same images, so another project's machine has them open.
func TestALinkThatCannotBeRemovedDoesNotStopTheNextStart(t *testing.T) {
	config := exampleConfig(t.TempDir())
	writeSources(t, config, make([]byte, 4096))
	_, left, err := linkFiles(config)
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range left {
		defer must(os.Open(path)).Close()
		if os.Remove(path) == nil {
			t.Fatal("an open file could be removed, so this shows nothing")
		}
	}
	if _, paths, err := linkFiles(config); err != nil || len(paths) != len(left) {
		t.Error(paths, err)
	}
}
