//go:build linux

// Package qmptest lets a test play QEMU's side of a monitor.
package qmptest

import (
	"encoding/json"
	"fmt"
	"net"
	"testing"
	"time"

	"atelier/vm/qmp"
	"atelier/vm/socket"
)

// QEMU reads and writes only when the test tells it to.
type QEMU struct {
	net.Conn
	t        *testing.T
	commands *json.Decoder
}

// Connect returns both ends of a new monitor. QEMU has not yet greeted.
func Connect(t *testing.T, onEvent func(string, qmp.Object)) (*qmp.Monitor, *QEMU) {
	t.Helper()
	dir := t.TempDir()
	listener, err := socket.Listen(dir, "qmp")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	monitor, err := qmp.Dial(t.Context(), dir, "qmp", onEvent)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = monitor.Close() })
	conn, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(time.Minute)) // it fails only on a closed connection
	return monitor, &QEMU{conn, t, json.NewDecoder(conn)}
}

// Greet sends the greeting and answers the negotiation.
func (q *QEMU) Greet() {
	q.t.Helper()
	q.Say(`{"QMP": {"capabilities": []}}`)
	q.Expect("qmp_capabilities")
	q.Say(`{"return": {}}`)
}

// Expect reads the next command, which must be the one named, and returns its id.
func (q *QEMU) Expect(name string) int {
	q.t.Helper()
	var command struct {
		Execute string
		ID      int
	}
	if err := q.commands.Decode(&command); err != nil || command.Execute != name {
		q.t.Fatalf("want the command %s, got %+v: %v", name, command, err)
	}
	return command.ID
}

// Answer lets a command return a JSON value.
func (q *QEMU) Answer(id int, value string) {
	q.t.Helper()
	q.Say(fmt.Sprintf(`{"return": %s, "id": %d}`, value, id))
}

// Say sends one line.
func (q *QEMU) Say(line string) {
	q.t.Helper()
	if _, err := q.Write([]byte(line + "\r\n")); err != nil {
		q.t.Fatal(err)
	}
}
