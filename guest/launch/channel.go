//go:build linux

// Package launch is the small program that is pid 1 in each cage, and its channel to the
// supervisor. It enters the cage's Landlock and seccomp domain and starts every command from
// there, so that a second shell can see and signal the agent.
package launch

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// The descriptors that the launcher inherits.
const (
	ChannelFD = 3
	ProgramFD = 4 // its own executable, which has no path in the cage
)

// Verb says what a Message means.
type Verb string

// The supervisor's messages, and the launcher's.
const (
	Filter  Verb = "filter"  // the seccomp filter; Done carries its listener, the root and the mount namespace
	Confine Verb = "confine" // pairs of path and access, for Landlock; carries further folders that may be written
	Start   Verb = "start"   // id, cols, rows, argument count, arguments, environment
	Signal  Verb = "signal"  // id, signal

	Done    Verb = "done"
	Started Verb = "started" // id; carries the streams
	Exited  Verb = "exited"  // id, code, and a reason if it never began
)

// Message is a verb with its fields and descriptors. It is not JSON because the launcher starts
// with every session, and that library alone would double its start-up time.
type Message struct {
	Verb   Verb
	Fields []string
	Files  []*os.File
}

// Field returns a field, or "" if there are too few.
func (m Message) Field(i int) string {
	if i >= len(m.Fields) {
		return ""
	}
	return m.Fields[i]
}

// Number returns a field as a number, or 0.
func (m Message) Number(i int) int {
	n, _ := strconv.Atoi(m.Field(i))
	return n
}

// MaxMessage is more than the longest command line.
const MaxMessage = 3 << 20

// MaxFiles is how many descriptors a message can carry.
const MaxFiles = 4

// Channel is one end of a packet socket.
type Channel struct{ *os.File }

// NewChannel takes over a descriptor.
func NewChannel(fd int) Channel { return Channel{Pollable(fd)} }

// Pollable takes over a descriptor so that waiting on it costs no thread, and ends when it is closed.
func Pollable(fd int) *os.File {
	_ = unix.SetNonblock(fd, true) // fails only for a bad descriptor, as its first use will
	return os.NewFile(uintptr(fd), "stream")
}

// Send writes one message.
func (c Channel) Send(m Message) error {
	var packet []byte
	for _, field := range append([]string{string(m.Verb)}, m.Fields...) {
		packet = append(binary.LittleEndian.AppendUint32(packet, uint32(len(field))), field...)
	}
	var fds []int
	for _, file := range m.Files {
		fds = append(fds, int(file.Fd()))
	}
	raw, err := c.SyscallConn()
	if err != nil {
		return err
	}
	var sendErr error
	waitErr := raw.Write(func(fd uintptr) bool {
		sendErr = unix.Sendmsg(int(fd), packet, unix.UnixRights(fds...), nil, unix.MSG_NOSIGNAL)
		return sendErr != unix.EAGAIN
	})
	return errors.Join(waitErr, sendErr)
}

// Receive reads one message. It returns io.EOF when the other side has gone.
func (c Channel) Receive() (m Message, err error) {
	raw, err := c.SyscallConn()
	if err != nil {
		return m, err
	}
	var packet []byte
	var size int
	rights := make([]byte, unix.CmsgSpace(MaxFiles*4))
	waitErr := raw.Read(func(fd uintptr) bool {
		size, _, err = unix.Recvfrom(int(fd), nil, unix.MSG_PEEK|unix.MSG_TRUNC)
		if err == nil {
			packet = make([]byte, min(size, MaxMessage))
			_, size, _, _, err = unix.Recvmsg(int(fd), packet, rights, unix.MSG_CMSG_CLOEXEC)
		}
		return err != unix.EAGAIN
	})
	if waitErr != nil || err != nil || len(packet) == 0 {
		return m, io.EOF
	}
	if controls, _ := unix.ParseSocketControlMessage(rights[:size]); len(controls) > 0 {
		fds, _ := unix.ParseUnixRights(&controls[0])
		for _, fd := range fds {
			m.Files = append(m.Files, Pollable(fd))
		}
	}
	fields, err := split(packet)
	if err == nil {
		m.Verb, m.Fields = Verb(fields[0]), fields[1:]
	}
	return m, err
}

func split(packet []byte) (fields []string, err error) {
	for len(packet) > 0 {
		if len(packet) < 4 || uint64(binary.LittleEndian.Uint32(packet)) > uint64(len(packet)-4) {
			return nil, errors.New("a message of the launcher's is cut short")
		}
		end := 4 + int(binary.LittleEndian.Uint32(packet))
		fields = append(fields, string(packet[4:end]))
		packet = packet[end:]
	}
	return fields, nil
}
