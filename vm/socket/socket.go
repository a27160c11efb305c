// Package socket opens unix sockets by folder and name. A socket's path is limited to about a
// hundred bytes, and a folder's is not.
package socket

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"sync"
)

// Listener is a listening socket that removes its file when it is first closed.
type Listener struct {
	*net.UnixListener
	close func() error
}

// Close implements net.Listener.
func (l *Listener) Close() error { return l.close() }

// Listen replaces any socket of that name, such as one left by a process that was killed.
func Listen(dir, name string) (*Listener, error) {
	path := filepath.Join(dir, name)
	_ = os.Remove(path)
	var listener *net.UnixListener
	err := WithShortPath(dir, name, func(short string) (err error) {
		listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: short})
		return err
	})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	l := &Listener{listener, sync.OnceValue(func() error { return errors.Join(os.Remove(path), listener.Close()) })}
	if err := os.Chmod(path, 0o600); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// Dial connects to a socket.
func Dial(ctx context.Context, dir, name string) (conn net.Conn, err error) {
	err = WithShortPath(dir, name, func(short string) error {
		conn, err = new(net.Dialer).DialContext(ctx, "unix", short)
		return err
	})
	return conn, err
}
