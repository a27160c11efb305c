package rpc

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"
)

// ErrTimeout means that the peer took too long.
var ErrTimeout = errors.New("no answer")

// WithTimeout returns a dialer for calls that the peer answers promptly. It has limit to take each
// write, and limit after the last to finish its answer. So an upload may be of any size, but a peer
// cannot keep the call open by answering a byte at a time.
func (dial Dialer) WithTimeout(limit time.Duration) Dialer {
	return func(ctx context.Context) (net.Conn, error) {
		conn, err := dial(ctx)
		if err != nil {
			return nil, err
		}
		return timedConn{conn, limit}, nil
	}
}

type timedConn struct {
	net.Conn
	limit time.Duration
}

func (c timedConn) Write(p []byte) (int, error) {
	if err := c.SetDeadline(time.Now().Add(c.limit)); err != nil {
		return 0, err
	}
	n, err := c.Conn.Write(p)
	return n, c.explain(err)
}

func (c timedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	return n, c.explain(err)
}

func (c timedConn) explain(err error) error {
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("%w within %v", ErrTimeout, c.limit)
	}
	return err
}
