//go:build linux

package cage

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"atelier/guest/spec"
)

func TestALinkYieldsToAWritableFolderOfItsName(t *testing.T) {
	dir := t.TempDir()
	root, err := os.Open(dir)
	if err := errors.Join(err, os.Mkdir(filepath.Join(dir, "data"), 0o700)); err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	c := &Cage{Root: root}
	c.current.Store(&spec.Cage{Mounts: []spec.Mount{{Path: "/data", Access: spec.Write}}})
	for name, want := range map[string]error{"/data": unix.EEXIST, "/data/within": nil} {
		if err := c.inParent(name, nil, func(int, string) error { return nil }); !errors.Is(err, want) {
			t.Errorf("%s: %v, want %v", name, err, want)
		}
	}
}
