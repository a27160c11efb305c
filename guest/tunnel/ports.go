//go:build linux

package tunnel

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"math"
	"net"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"atelier/guest/wire"
)

var loopbacks = []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}

// takePorts takes the cage's ports that lead to the host.
func (t *Tunnel) takePorts(local []uint16) error {
	for _, port := range local {
		for _, address := range loopbacks {
			listener, err := listenConfig.Listen(context.Background(), "tcp", netip.AddrPortFrom(address, port).String())
			if err != nil {
				return err
			}
			t.listeners = append(t.listeners, listener.(*net.TCPListener))
		}
	}
	return nil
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

// Dial connects to a port of the cage's loopback.
func (t *Tunnel) Dial(port uint16) (conn *net.TCPConn, err error) {
	err = t.inside(func() (first error) {
		for _, address := range loopbacks {
			conn, err = net.DialTCP("tcp", nil, net.TCPAddrFromAddrPort(netip.AddrPortFrom(address, port)))
			if err == nil {
				return nil
			}
			first = cmp.Or(first, err)
		}
		return first
	})
	return conn, err
}

// inside runs f on a thread in the cage's network namespace. Sockets that it makes stay there.
func (t *Tunnel) inside(f func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread() // never unlocked, so the thread ends with the goroutine
		err := unix.Setns(int(t.namespace.Fd()), unix.CLONE_NEWNET)
		if err == nil {
			err = f()
		}
		result <- err
	}()
	return <-result
}
