//go:build linux

// Package qmp is a client of the QEMU Machine Protocol: lines of JSON on a unix socket.
package qmp

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"atelier/vm"
	"atelier/vm/socket"
)

// maxLine bounds a message, because a guest may have taken QEMU over.
const maxLine = 1 << 20

// Object is a command's arguments, or an event's data.
type Object = map[string]any

// Monitor is a connection to QEMU, for any number of goroutines. QEMU runs commands in the order
// in which they were sent, including those whose caller has given up.
type Monitor struct {
	conn     *net.UnixConn
	onEvent  func(name string, data Object)
	outgoing chan request
	lastID   atomic.Uint64
	waiting  sync.Map // from a command's id to its chan message

	// open ends with the connection, and its cause says why.
	open    context.Context
	fail    context.CancelCauseFunc
	workers sync.WaitGroup
}

type request struct {
	Execute   string `json:"execute"`
	Arguments Object `json:"arguments,omitempty"`
	ID        uint64 `json:"id,omitempty"`
	file      *os.File
}

// message is a greeting, an answer or an event.
type message struct {
	ID     uint64
	Return json.RawMessage
	Error  *struct{ Desc string }
	Event  string
	Data   Object
}

// Dial connects to a monitor's socket, without waiting for QEMU's greeting.
// onEvent may be nil. No answer is read while it runs.
func Dial(ctx context.Context, dir, name string, onEvent func(name string, data Object)) (*Monitor, error) {
	conn, err := socket.Dial(ctx, dir, name)
	if err != nil {
		return nil, fmt.Errorf("connect to QEMU's monitor: %w", err)
	}
	m := &Monitor{conn: conn.(*net.UnixConn), onEvent: onEvent, outgoing: make(chan request)}
	m.open, m.fail = context.WithCancelCause(context.Background())
	greeted := make(chan struct{})
	m.workers.Go(func() { m.fail(m.receive(greeted)) })
	m.workers.Go(func() { m.fail(m.send(greeted)) })
	return m, nil
}

// Close makes every command fail, including those under way.
func (m *Monitor) Close() error {
	m.fail(net.ErrClosed)
	err := m.conn.Close()
	m.workers.Wait()
	return err
}

// Run executes a command and decodes what it returns into result, which may be nil.
// It gives up when ctx ends, or after vm.AnswerTime.
func (m *Monitor) Run(ctx context.Context, command string, arguments Object, result any) error {
	return m.run(ctx, request{Execute: command, Arguments: arguments}, result)
}

// SendFile gives QEMU a descriptor, which later commands refer to by name.
func (m *Monitor) SendFile(ctx context.Context, name string, file *os.File) error {
	return m.run(ctx, request{Execute: "getfd", Arguments: Object{"fdname": name}, file: file}, nil)
}

func (m *Monitor) run(ctx context.Context, command request, result any) error {
	answer, err := m.exchange(ctx, command)
	switch {
	case err != nil:
		return fmt.Errorf("QEMU did not answer %s: %w", command.Execute, err)
	case answer.Error != nil:
		return fmt.Errorf("QEMU refused %s: %.200q", command.Execute, answer.Error.Desc)
	case result == nil:
		return nil
	}
	return json.Unmarshal(answer.Return, result)
}

// exchange matches the answer by id, so that a late one is not taken for the next command's.
func (m *Monitor) exchange(ctx context.Context, command request) (message, error) {
	if ctx.Err() != nil {
		return message{}, context.Cause(ctx)
	}
	ctx, cancel := vm.WithAnswerTime(ctx)
	defer cancel()
	command.ID = m.lastID.Add(1)
	answered := make(chan message, 1)
	m.waiting.Store(command.ID, answered)
	defer m.waiting.Delete(command.ID)
	outgoing := m.outgoing
	for {
		select {
		case outgoing <- command:
			outgoing = nil // it is sent once
		case answer := <-answered:
			return answer, nil
		case <-ctx.Done():
			return message{}, context.Cause(ctx)
		case <-m.open.Done():
			return message{}, context.Cause(m.open)
		}
	}
}

// send does all the writing, so that a caller who gives up never leaves half a command behind.
func (m *Monitor) send(greeted <-chan struct{}) error {
	select {
	case <-greeted:
	case <-m.open.Done():
		return nil
	}
	next := request{Execute: "qmp_capabilities"}
	for {
		if err := m.write(next); err != nil {
			return err
		}
		select {
		case next = <-m.outgoing:
		case <-m.open.Done():
			return nil
		}
	}
}

func (m *Monitor) write(command request) error {
	line, err := json.Marshal(command)
	if err != nil {
		return err
	}
	line = append(line, '\n')
	if command.file == nil {
		_, err := m.conn.Write(line)
		return err
	}
	raw, err := command.file.SyscallConn()
	if err != nil {
		return err
	}
	// Control keeps the descriptor's number from being reused if the caller closes the file meanwhile.
	var writeErr error
	err = raw.Control(func(fd uintptr) { _, _, writeErr = m.conn.WriteMsgUnix(line, unix.UnixRights(int(fd)), nil) })
	return cmp.Or(err, writeErr)
}

func (m *Monitor) receive(greeted chan<- struct{}) error {
	lines := bufio.NewScanner(m.conn)
	lines.Buffer(nil, maxLine)
	if lines.Scan() {
		close(greeted)
	}
	for lines.Scan() {
		var received message
		if err := json.Unmarshal(lines.Bytes(), &received); err != nil {
			return err
		}
		if received.Event != "" && m.onEvent != nil {
			m.onEvent(received.Event, received.Data)
		}
		if answered, found := m.waiting.LoadAndDelete(received.ID); found {
			answered.(chan message) <- received
		}
	}
	return cmp.Or(lines.Err(), io.ErrUnexpectedEOF)
}
