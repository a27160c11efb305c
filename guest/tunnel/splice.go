//go:build linux

package tunnel

import (
	"errors"
	"net"
	"sync"
	"time"

	"atelier/guest/rpc"

	"golang.org/x/sys/unix"
)

// probeAfter is how long a program that has stopped sending goes before it is asked if it is still there.
const probeAfter = time.Second

// Splice carries both directions until both have ended or one fails, and closes both ends.
// Where the program's last bytes may still be on their way, it lets the host close first:
// Firecracker would drop them.
func (t *Tunnel) Splice(caged *net.TCPConn, host *rpc.Conn) {
	defer host.Close()
	defer caged.Close()
	count := func(n int) { t.Traffic.Add(int64(n)) }
	sent := make(chan *time.Timer, 1)
	go func() {
		defer close(sent)
		err := host.SpliceFrom(rpc.Data, caged, count)
		if err == nil {
			_ = host.CloseWrite()
			sent <- time.AfterFunc(probeAfter, func() {
				awaitReset(caged)
				_ = host.Leave()
			})
		} else if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "read" {
			_ = host.Close() // but if the host has hung up, what it sent last is still to be read
		}
	}()
	if err := host.SpliceTo(caged, count); err != nil {
		_ = caged.SetLinger(0) // a reset, so that a cut stream cannot pass for a whole one
		return
	}
	_ = caged.CloseWrite()
	var hostGone sync.WaitGroup
	hostGone.Go(host.CloseAfterPeer)
	if probe := <-sent; probe != nil {
		probe.Stop()
	}
	_ = caged.Close()
	_ = host.Leave()
	hostGone.Wait()
}

// awaitReset returns once the other end of a half-closed connection is gone altogether.
// TCP says the same for both, but only a socket that is still open goes on answering probes.
func awaitReset(conn *net.TCPConn) {
	_ = conn.SetKeepAliveConfig(net.KeepAliveConfig{Enable: true, Idle: probeAfter, Interval: probeAfter, Count: 100})
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Read(func(fd uintptr) bool {
			polled := []unix.PollFd{{Fd: int32(fd)}}
			_, _ = unix.Poll(polled, 0)
			return polled[0].Revents&unix.POLLERR != 0
		})
	}
}
