package image

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestAnInterruptedBuildLeavesNoEntry(t *testing.T) {
	e := entry{dir: filepath.Join(t.TempDir(), "entry")}
	// What a build that was killed leaves.
	if err := os.MkdirAll(e.dir+".partial/left", 0o700); err != nil {
		t.Fatal(err)
	}
	outcome := context.Canceled
	e.build = func(_ context.Context, dir string, _ Progress) error {
		return errors.Join(os.WriteFile(filepath.Join(dir, "file"), nil, 0o600), outcome)
	}
	if err := e.ensure(t.Context(), func(string) {}); !errors.Is(err, context.Canceled) || e.exists() {
		t.Fatalf("got %v, and the entry exists: %v", err, e.exists())
	}
	outcome = nil
	err := e.ensure(t.Context(), func(string) {})
	if files, _ := os.ReadDir(e.dir); err != nil || len(files) != 1 || files[0].Name() != "file" {
		t.Errorf("got %v and %v", err, files)
	}
}

func TestBuildsAtOnceShareOne(t *testing.T) {
	var builds atomic.Int32
	e := entry{dir: filepath.Join(t.TempDir(), "entry"), build: func(_ context.Context, dir string, _ Progress) error {
		builds.Add(1)
		time.Sleep(50 * time.Millisecond)
		return os.WriteFile(filepath.Join(dir, "file"), nil, 0o600)
	}}
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			err := e.ensure(t.Context(), func(string) {})
			if _, missing := os.Stat(filepath.Join(e.dir, "file")); err != nil || missing != nil {
				t.Error(err, missing)
			}
		})
	}
	if callers.Wait(); builds.Load() != 1 {
		t.Errorf("built %d times", builds.Load())
	}
}
