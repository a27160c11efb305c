package publish

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"go.uber.org/goleak"

	"atelier/guest/rpc"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestOnlyAFinishedStreamEndsCleanly(t *testing.T) {
	for name, c := range map[string]struct {
		end   func(*Port, *rpc.Conn) error
		clean bool
	}{
		"the cage finishes": {func(_ *Port, cage *rpc.Conn) error { return cage.CloseWrite() }, true},
		"the cage is lost":  {func(_ *Port, cage *rpc.Conn) error { return cage.Close() }, false},
		"the port is closed": {func(port *Port, _ *rpc.Conn) error {
			port.Close()
			return nil
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			check := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			near, far := net.Pipe()
			cage := rpc.NewConn(far)
			defer cage.Close()
			port, err := Open(0, func(context.Context) (*rpc.Conn, error) { return rpc.NewConn(near), nil })
			check(err)
			defer port.Close()
			client, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port.Number))
			check(err)
			defer client.Close()
			check(client.SetDeadline(time.Now().Add(time.Minute)))
			_, err = io.WriteString(cage, "x")
			check(err)
			_, err = io.ReadFull(client, make([]byte, 1))
			check(err)

			check(c.end(port, cage))
			_, err = io.ReadAll(client)
			if (err == nil) != c.clean || errors.Is(err, os.ErrDeadlineExceeded) {
				t.Errorf("the client's stream ended with %v", err)
			}
		})
	}
}
