// Package vsock is the host's end of virtio-vsock for QEMU: a vhost-user back end that needs no
// root and no host kernel module, and the unix-socket convention by which it is reached.
//
// The convention is Firecracker's. To reach guest port P, connect to the socket, write
// "CONNECT P\n" and read "OK n\n". The guest's connections to port P arrive at a Port, or under
// Firecracker at the socket's path with "_P" appended.
package vsock

import (
	"context"
	"fmt"
	"io"
	"net"
	"strings"

	"atelier/vm"
	"atelier/vm/socket"
)

// Socket is the name of that socket in the machine's folder.
const Socket = "vsock"

const maxGreeting = 32

// ListenPath is where Firecracker brings the guest's connections to port.
func ListenPath(path string, port uint32) string { return fmt.Sprintf("%s_%d", path, port) }

// Dial connects to a port in the guest of the machine whose folder is dir.
// It gives up when ctx ends, or after vm.AnswerTime.
func Dial(ctx context.Context, dir string, port uint32) (net.Conn, error) {
	ctx, cancel := vm.WithAnswerTime(ctx)
	defer cancel()
	conn, err := socket.Dial(ctx, dir, Socket)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	err = greet(conn, port)
	if !stop() {
		err = context.Cause(ctx)
	}
	if err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("connect to guest port %d: %w", port, err)
	}
	return conn, nil
}

func greet(conn net.Conn, port uint32) error {
	if _, err := fmt.Fprintf(conn, "CONNECT %d\n", port); err != nil {
		return err
	}
	// Byte by byte, because the guest's data may follow at once.
	line := make([]byte, maxGreeting)
	for i := range line {
		if _, err := io.ReadFull(conn, line[i:i+1]); err != nil {
			return err
		}
		if line[i] == '\n' && strings.HasPrefix(string(line), "OK ") {
			return nil
		}
	}
	return fmt.Errorf("unexpected answer %q", line)
}
