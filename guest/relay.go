//go:build linux

package guest

import (
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"atelier/guest/child"
	"atelier/guest/rpc"
)

// relay carries the command's streams. The input is done when the host has gone, and the output when
// End has been sent.
func (s *session) relay(host *rpc.Conn, input, output *sync.WaitGroup) {
	stdin := s.Streams[0]
	outputs := map[rpc.Kind]*os.File{rpc.Data: s.Streams[0]}
	if !s.hasTerminal() {
		outputs = map[rpc.Kind]*os.File{rpc.Data: s.Streams[1], rpc.Stderr: s.Streams[2]}
	}
	input.Go(func() {
		s.relayInput(host, stdin)
		_ = s.signal(int(unix.SIGKILL))
		_ = host.Close()
	})
	output.Go(func() {
		var pumps sync.WaitGroup
		for kind, stream := range outputs {
			// A PTY ends with an error, and a lost host is noticed above.
			pumps.Go(func() {
				if os.IsTimeout(host.SpliceFrom(kind, stream, uncounted)) {
					_, _ = host.Pump(kind, io.LimitReader(unread{stream}, child.PipeSize))
				}
			})
		}
		pumps.Wait()
		_ = host.CloseWrite()
	})
}

func uncounted(int) {}

// relayInput returns when the host has gone. What the command will not take is dropped.
func (s *session) relayInput(host *rpc.Conn, stdin *os.File) {
	_ = host.SpliceTo(stdin, uncounted) // a failure of the host's comes again below
	_, err := io.Copy(io.Discard, host)
	if err == nil && !s.hasTerminal() {
		_ = stdin.Close()
	}
	// Input that follows an End, as a terminal's may, is rare enough for the plain way.
	for err == nil {
		var input []byte
		_, input, err = host.ReadFrame()
		if err == nil {
			_, _ = stdin.Write(input)
		}
	}
}

// unread reads what is in a stream and waits for no more, so that a slow host loses nothing.
type unread struct{ stream *os.File }

func (u unread) Read(p []byte) (n int, err error) {
	if raw, err := u.stream.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { n, _ = unix.Read(int(fd), p) })
	}
	if n <= 0 {
		return 0, io.EOF
	}
	return n, nil
}
