//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

// Firecracker is confined so that it can start no QEMU. So its stand-in has two halves. The outer
// takes bubblewrap's name, runs the real bubblewrap and holds the machine. The inner is confined
// as Firecracker would be, and opens each file and socket: what the policy forbids, fails.

// fileRequest is what the outer half asks for. One of its paths is set.
type fileRequest struct {
	Open, Listen, Dial string
	Flags              int
}

func (e fileRequest) run() (*os.File, error) {
	if e.Open != "" {
		return os.OpenFile(e.Open, e.Flags, 0o600)
	}
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	switch {
	case err != nil:
		return nil, err
	case e.Listen != "":
		// Like Firecracker, it replaces no socket.
		err = unix.Bind(fd, &unix.SockaddrUnix{Name: e.Listen})
		if err == nil {
			err = unix.Listen(fd, 128)
		}
	default:
		err = unix.Connect(fd, &unix.SockaddrUnix{Name: e.Dial})
	}
	return os.NewFile(uintptr(fd), "socket"), err
}

const maxMessage = 16 << 10

func serveFromInside(args []string) {
	if slices.Equal(args, []string{"--version"}) {
		fmt.Println("Firecracker v1.16.2")
		return
	}
	require(exec.Command(os.Args[0], "--version").Run() != nil, "it is not confined")
	outside, message := channel(os.NewFile(3, "outside")), make([]byte, maxMessage)
	must(outside.Write(must(json.Marshal(args))))
	for n, err := outside.Read(message); err == nil; n, err = outside.Read(message) {
		var e fileRequest
		check(json.Unmarshal(message[:n], &e))
		file, err := e.run()
		if err != nil {
			must(fmt.Fprintf(outside, "%+v: %v", e, err))
		} else {
			_, _, err = outside.WriteMsgUnix([]byte{0}, unix.UnixRights(int(file.Fd())), nil)
			check(err)
		}
		_ = file.Close()
	}
}

func channel(file *os.File) *net.UnixConn {
	defer file.Close()
	return must(net.FileConn(file)).(*net.UnixConn)
}

// inside runs a request in the inner half.
type inside func(fileRequest) (*os.File, error)

// runBubblewrap runs bubblewrap, and returns the arguments that reached the inner half.
func runBubblewrap(bubblewrapArgs []string) (args []string, run inside) {
	ours, theirs := socketPair(unix.SOCK_SEQPACKET)
	cmd := exec.Command("bwrap", bubblewrapArgs...)
	inherit(cmd, theirs)
	startChild(cmd)
	check(theirs.Close())
	inner, message := channel(ours), make([]byte, maxMessage)
	check(json.Unmarshal(message[:must(inner.Read(message))], &args))
	var turn sync.Mutex
	return args, func(e fileRequest) (*os.File, error) {
		turn.Lock()
		defer turn.Unlock()
		must(inner.Write(must(json.Marshal(e))))
		rights := make([]byte, unix.CmsgSpace(4))
		n, size, _, _, err := inner.ReadMsgUnix(message, rights)
		if check(err); size == 0 {
			return nil, errors.New(string(message[:n]))
		}
		fds := must(unix.ParseUnixRights(&must(unix.ParseSocketControlMessage(rights[:size]))[0]))
		return os.NewFile(uintptr(fds[0]), e.Open), nil
	}
}
