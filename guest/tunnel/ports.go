//go:build linux

package tunnel

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"net"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"atelier/guest/rawfd"
	"atelier/guest/wire"
)

var loopbacks = []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}

// takePorts takes those of the cage's ports that lead to the host, and that it has not taken yet.
func (t *Tunnel) takePorts(local []uint16) (err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, port := range local {
		if !t.finished && !slices.Contains(t.localPorts, port) {
			err = errors.Join(err, t.takePort(port))
		}
	}
	return err
}

func (t *Tunnel) takePort(port uint16) error {
	var taken []*net.TCPListener
	err := t.inside(func(func()) error {
		for _, address := range loopbacks {
			listener, err := listenConfig.Listen(context.Background(), "tcp", netip.AddrPortFrom(address, port).String())
			if err != nil {
				return err
			}
			taken = append(taken, listener.(*net.TCPListener))
		}
		return t.member.keep(port)
	})
	for _, listener := range taken {
		if err != nil {
			_ = listener.Close()
		} else if t.serving {
			t.accepting.Go(func() { t.accept(listener) })
		}
	}
	if err == nil {
		t.listeners, t.localPorts = append(t.listeners, taken...), append(t.localPorts, port)
	}
	return err
}

func (t *Tunnel) leadsToHost(port uint16) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Contains(t.localPorts, port)
}

func (t *Tunnel) openTables() error {
	for _, name := range []string{"tcp", "tcp6"} {
		table, err := os.Open("/proc/thread-self/net/" + name)
		if err != nil {
			return err
		}
		t.tables = append(t.tables, table)
		t.closers = append(t.closers, table)
	}
	return nil
}

// Listeners returns the ports on which the cage's own programs listen.
func (t *Tunnel) Listeners() (ports []uint16) {
	for _, table := range t.tables {
		lines := bufio.NewScanner(io.NewSectionReader(table, 0, math.MaxInt64))
		lines.Scan() // the headings
		for lines.Scan() {
			const local, state, user, listening = 1, 3, 7, "0A"
			fields := strings.Fields(lines.Text())
			if len(fields) <= user || fields[state] != listening {
				break // listeners come first
			}
			_, hex, _ := strings.Cut(fields[local], ":")
			if port, err := strconv.ParseUint(hex, 16, 16); err == nil && fields[user] != "0" {
				ports = append(ports, uint16(port))
			}
		}
	}
	slices.Sort(ports)
	ports = slices.Compact(ports)
	return ports[:min(len(ports), wire.MaxListeners)]
}

// dialTime is how long a server whose backlog is full is waited for.
const dialTime = 30 * time.Second

// Dial connects to a port of the cage's loopback. It tries the given addresses first.
func (t *Tunnel) Dial(port uint16, preferred ...netip.Addr) (conn *net.TCPConn, first error) {
	for _, address := range slices.Compact(slices.Concat(preferred, loopbacks)) {
		err := t.inside(func(leave func()) (err error) {
			// Only the socket has to be made inside. Waiting there would hold a thread for each connection.
			dialer := net.Dialer{KeepAlive: -1, Timeout: dialTime, Control: func(string, string, syscall.RawConn) error { leave(); return nil }}
			conn, err = dialer.DialTCP(context.Background(), "tcp", netip.AddrPort{}, netip.AddrPortFrom(address, port))
			return err
		})
		if err == nil {
			return conn, nil
		}
		first = cmp.Or(first, err)
	}
	return nil, first
}

// outside is the supervisor's own network namespace, which its first thread never leaves.
var outside = sync.OnceValues(func() (*os.File, error) { return os.Open("/proc/1/ns/net") })

// inside runs f on a thread in the cage's network namespace, until it calls leave. Sockets that it makes stay there.
func (t *Tunnel) inside(f func(leave func()) error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		leave := sync.OnceFunc(func() {
			// A new thread for each connection would be slow. One that cannot go back ends with the goroutine.
			if own, err := outside(); err == nil && enter(own) == nil {
				runtime.UnlockOSThread()
			}
		})
		err := enter(t.namespace)
		if err == nil {
			err = f(leave)
		}
		leave()
		result <- err
	}()
	return <-result
}

// enter fails for a namespace that has been closed, and never takes the next file with its number for it.
func enter(namespace *os.File) error {
	raw, err := namespace.SyscallConn()
	if err != nil {
		return err
	}
	return rawfd.Control(raw, func(fd int) error { return unix.Setns(fd, unix.CLONE_NEWNET) })
}
