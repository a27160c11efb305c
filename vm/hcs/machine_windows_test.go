package hcs

import (
	"strings"
	"testing"
	"time"

	"github.com/Microsoft/go-winio"

	"atelier/vm/socket"
)

func TestAMissingFunctionIsAMissingFeature(t *testing.T) {
	if err := call("HcsNoSuchFunction"); err == nil || !strings.Contains(err.Error(), "VirtualMachinePlatform") {
		t.Errorf("got %v", err)
	}
}

func TestConsoleIsReadFromItsPipe(t *testing.T) {
	user, err := socket.User()
	m, pipe := &machine{}, `\\.\pipe\atelier-test-`+time.Now().Format("150405.000000")
	if err == nil {
		err = m.readConsole(pipe, user)
	}
	if err != nil {
		t.Fatal(err)
	}
	defer m.Stop()
	// Wine gives the first client an instance of the pipe that Windows keeps back.
	if first, err := winio.DialPipeContext(t.Context(), pipe); err == nil {
		_ = first.Close()
	}
	port, err := winio.DialPipeContext(t.Context(), pipe)
	if err != nil {
		t.Fatal(err)
	}
	defer port.Close()
	_, err = port.Write([]byte("booted\r\n"))
	for deadline := time.Now().Add(time.Minute); m.Console() != "booted"; time.Sleep(10 * time.Millisecond) {
		if err != nil || time.Now().After(deadline) {
			t.Fatalf("nothing arrived: %v", err)
		}
	}
}
