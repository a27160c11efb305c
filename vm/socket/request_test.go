//go:build unix

package socket

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestARequestGivesUpWhileAnotherIsStuck(t *testing.T) {
	dir := t.TempDir()
	listener, err := Listen(dir, "api")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	patient, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	stuck := make(chan error, 1)
	go func() { stuck <- Request(patient, dir, "api", http.MethodPatch, "/vm", nil) }()
	silent, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()

	brief, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if err := Request(brief, dir, "api", http.MethodPatch, "/vm", nil); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	giveUp()
	if err := <-stuck; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
