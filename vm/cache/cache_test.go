package cache

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func newEntry(t *testing.T) Entry { return Entry{Dir: filepath.Join(t.TempDir(), "entry")} }

// writing returns a build that writes a file and then ends with outcome.
func writing(name string, outcome error) func(string) error {
	return func(dir string) error {
		return errors.Join(os.WriteFile(filepath.Join(dir, name), nil, 0o600), outcome)
	}
}

func wantOnly(t *testing.T, e Entry, name string) {
	t.Helper()
	if files, err := os.ReadDir(e.Dir); len(files) != 1 || files[0].Name() != name {
		t.Errorf("want only %s, got %v: %v", name, files, err)
	}
}

func TestAnInterruptedBuildLeavesNoEntry(t *testing.T) {
	e := newEntry(t)
	killedBuild := func() {
		if err := os.MkdirAll(e.Dir+".partial/new/left", 0o700); err != nil {
			t.Fatal(err)
		}
	}
	killedBuild()
	if err := e.Ensure(t.Context(), writing("file", context.Canceled)); !errors.Is(err, context.Canceled) || e.Exists() {
		t.Fatalf("got %v, and the entry exists: %v", err, e.Exists())
	}
	killedBuild()
	if err := e.Ensure(t.Context(), writing("file", nil)); err != nil {
		t.Fatal(err)
	}
	wantOnly(t, e, "file")
}

func TestBuildsAtOnceShareOne(t *testing.T) {
	const callers = 4
	var builds atomic.Int32
	var others, all sync.WaitGroup
	others.Add(callers - 1)
	e := newEntry(t)
	e.Waiting = others.Done
	for range callers {
		all.Go(func() {
			err := e.Ensure(t.Context(), func(dir string) error {
				builds.Add(1)
				others.Wait()
				return writing("file", nil)(dir)
			})
			if err != nil {
				t.Error(err)
			}
			wantOnly(t, e, "file")
		})
	}
	all.Wait()
	if builds.Load() != 1 {
		t.Errorf("built %d times", builds.Load())
	}
}

func TestOnlyAWholeBuildReplacesAnEntry(t *testing.T) {
	e := newEntry(t)
	for _, step := range []struct {
		writes  string
		outcome error
		want    string
	}{{"first", nil, "first"}, {"second", context.Canceled, "first"}, {"third", nil, "third"}} {
		if err := e.Rebuild(t.Context(), writing(step.writes, step.outcome)); !errors.Is(err, step.outcome) {
			t.Fatalf("%s: %v", step.writes, err)
		}
		wantOnly(t, e, step.want)
	}
	if err := Remove(e.Dir); err != nil || e.Exists() {
		t.Errorf("got %v, and the entry exists: %v", err, e.Exists())
	}
}

func TestSweepSparesABuildUnderWay(t *testing.T) {
	e := newEntry(t)
	cache := filepath.Dir(e.Dir)
	killed := filepath.Join(cache, "killed.partial")
	if err := os.Mkdir(killed, 0o700); err != nil {
		t.Fatal(err)
	}
	err := e.Ensure(t.Context(), func(dir string) error {
		if err := Sweep(cache); err != nil {
			return err
		}
		return writing("file", nil)(dir)
	})
	if _, left := os.Stat(killed); err != nil || left == nil {
		t.Errorf("the build ended with %v, and the killed one's folder with %v", err, left)
	}
}
