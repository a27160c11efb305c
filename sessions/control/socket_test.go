package control

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func TestAClientOfAnotherVersionCanOnlyStop(t *testing.T) {
	dir := t.TempDir()
	if _, err := Connect(dir)(t.Context()); !errors.Is(err, ErrNotRunning) {
		t.Errorf("with nobody listening: %v", err)
	}
	listener, err := Listen(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = fmt.Fprintf(conn, "%-*s", greetingSize, "v0.0.1")
			_ = conn.Close()
		}
	}()
	if _, err := Connect(dir)(t.Context()); err == nil || !strings.Contains(err.Error(), "version v0.0.1") || !strings.Contains(err.Error(), "atelier stop") {
		t.Errorf("got %v", err)
	}
	conn, err := ConnectToAnyVersion(dir)(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	_ = conn.Close()
}
