package snapshot

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"testing"
)

func TestASaveThatKeepsFailingIsGivenUp(t *testing.T) {
	root := t.TempDir()
	slot := Slot(filepath.Join(root, "a.snapshot"))
	attempts := 0
	for range maxAttempts + 2 {
		_ = slot.Renew(t.Context(), func(string) error {
			attempts++
			return fmt.Errorf("refusal %d", attempts)
		})
	}
	failure, found := LastFailure(root)
	if attempts != maxAttempts || !found || !failure.GivenUp() || failure.Reason != "refusal 3" {
		t.Fatalf("after %d attempts: %+v", attempts, failure)
	}
	if !Slot(filepath.Join(root, "b.snapshot")).Due() {
		t.Error("another slot is given up too")
	}
	if err := ForgetFailures(root); err != nil || !slot.Due() {
		t.Errorf("it stays given up: %v", err)
	}
}

func TestASavedSnapshotClearsTheFailure(t *testing.T) {
	root := t.TempDir()
	slot := Slot(filepath.Join(root, "a.snapshot"))
	full := errors.New("the disk is full")
	if err := slot.Renew(t.Context(), func(string) error { return full }); !errors.Is(err, full) {
		t.Fatalf("got %v", err)
	}
	if failure, found := LastFailure(root); !found || failure.GivenUp() {
		t.Fatalf("after one attempt: %+v", failure)
	}
	if err := slot.Renew(t.Context(), func(string) error { return nil }); err != nil || !slot.Fresh() {
		t.Fatalf("no snapshot was saved: %v", err)
	}
	if failure, found := LastFailure(root); found {
		t.Errorf("it still has %+v", failure)
	}
}

func TestAnInterruptedSaveIsNoFailure(t *testing.T) {
	root := t.TempDir()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	err := Slot(filepath.Join(root, "a.snapshot")).Renew(ctx, func(string) error {
		interrupt()
		return ctx.Err()
	})
	if failure, found := LastFailure(root); found || !errors.Is(err, context.Canceled) {
		t.Errorf("got %v and %+v", err, failure)
	}
}
