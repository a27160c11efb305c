//go:build linux

// Package tunnel is a cage's only way out: a DNS stub that makes addresses up, and a listener that
// captures TCP to them and passes it to the host with its name, port and process. SRV and TXT
// queries go to the host too. It decides nothing.
package tunnel

import (
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cilium/ebpf"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"atelier/guest/rpc"
	"atelier/guest/wire"
)

// Cage is what a tunnel needs to know of its cage.
type Cage struct {
	Session string
	Host    rpc.Dialer
	// Owner names the process behind a socket type and local port.
	Owner  func(kind int, port uint16) wire.Process
	Report func(wire.Observation)
	// CPU is the processor time that the cage has used.
	CPU func() time.Duration
}

// Tunnel serves one network namespace.
type Tunnel struct {
	// Traffic counts the bytes carried each way.
	Traffic atomic.Int64

	cage      Cage
	namespace *os.File
	netlink   *netlink.Handle
	capture   *net.TCPListener
	// captureMap holds capture, for the programs that steer connections to it.
	captureMap *ebpf.Map
	tables     []*os.File
	resolver   resolver
	closers    []io.Closer
	names      names

	accepting   sync.WaitGroup
	connections atomic.Int64

	member *member // set before Serve, if the cage shares its localhost

	mu                sync.Mutex
	routes            map[netip.Addr]bool
	listeners         []*net.TCPListener // capture, and those at the local ports
	localPorts        []uint16
	serving, finished bool
}

// SetUp prepares the calling thread's network namespace, which must be new.
func (t *Tunnel) SetUp() (err error) {
	t.names = names{addresses: map[string]netip.Addr{}, byAddress: map[netip.Addr]string{}, undialled: map[string]*lookup{}}
	if t.namespace, err = os.Open("/proc/thread-self/ns/net"); err != nil {
		return err
	}
	if err := t.configure(); err != nil {
		return err
	}
	if err := t.listenForQueries(); err != nil {
		return err
	}
	for setting, value := range settings {
		if err := os.WriteFile("/proc/sys/net/ipv4/"+setting, []byte(value), 0); err != nil {
			return err
		}
	}
	if err := t.openTables(); err != nil {
		return err
	}
	return t.listen()
}

// Apply adds what is particular to a session, at its start or later.
func (t *Tunnel) Apply(network wire.Network) error {
	return errors.Join(t.takePorts(network.LocalPorts), t.setRoutes(network.Routes))
}

var settings = map[string]string{
	"ip_unprivileged_port_start": "0", // a cage may serve on any port of its own loopback
	"tcp_fin_timeout":            "1", // a closed socket soon stops answering awaitReset's probes
	"tcp_max_tw_buckets":         "0", // loopback delays no packet, and waiting would use up the ports
}

// Serve begins to answer the cage.
func (t *Tunnel) Serve(cage Cage) {
	t.cage = cage
	go t.serveDatagrams()
	go t.serveStreams()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.serving = true
	for _, listener := range t.listeners {
		t.accepting.Go(func() { t.accept(listener) })
	}
}

func (t *Tunnel) accept(listener *net.TCPListener) {
	for {
		client, err := listener.AcceptTCP()
		switch {
		case errors.Is(err, os.ErrDeadlineExceeded), errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			time.Sleep(10 * time.Millisecond) // out of descriptors
		default:
			t.take(listener, client)
		}
	}
}

func (t *Tunnel) take(listener *net.TCPListener, client *net.TCPConn) {
	to := client.LocalAddr().(*net.TCPAddr).AddrPort()
	request := wire.ConnectRequest{Session: t.cage.Session, Port: to.Port(), Local: listener != t.capture}
	if address := to.Addr().Unmap(); !request.Local {
		if address.IsLoopback() || address == ownAddress {
			go t.member.relay(client) // or someone has found the listener's own port
			return
		}
		request.Host = t.names.hostOf(address)
		t.names.takeLookup(request.Host)
	}
	t.connections.Add(1)
	go func() {
		request.Process = t.cage.Owner(unix.SOCK_STREAM, uint16(client.RemoteAddr().(*net.TCPAddr).Port))
		request.Process.Parents = nil // the host does not use them, and every byte costs
		if gateway, err := wire.Connect.Begin(context.Background(), t.cage.Host, request); err == nil {
			t.Splice(client, gateway)
		} else {
			reset(client)
		}
	}()
}

func reset(conn *net.TCPConn) {
	_ = conn.SetLinger(0)
	_ = conn.Close()
}

// Finish is called when the cage's processes have gone. It reports what they left, and returns how
// many connections went to the host in all.
func (t *Tunnel) Finish() int {
	t.mu.Lock()
	t.finished = true // so the listeners no longer change
	t.mu.Unlock()
	defer t.member.leave()
	for _, listener := range t.listeners {
		_ = listener.SetDeadline(time.Unix(1, 0))
	}
	t.accepting.Wait()
	for _, listener := range t.listeners {
		_ = listener.SetDeadline(time.Time{})
		for hasBacklog(listener) {
			client, err := listener.AcceptTCP()
			if err != nil {
				break
			}
			t.take(listener, client)
		}
	}
	t.names.mu.Lock()
	left := slices.Sorted(maps.Keys(t.names.undialled))
	t.names.mu.Unlock()
	for _, name := range left {
		t.reportUndialled(name)
	}
	return int(t.connections.Load())
}

func hasBacklog(listener *net.TCPListener) (readable bool) {
	raw, err := listener.SyscallConn()
	if err != nil {
		return false
	}
	_ = raw.Control(func(fd uintptr) {
		n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		readable = n > 0
	})
	return readable
}

// Close frees the namespace, however far SetUp came. Open connections run to their end.
func (t *Tunnel) Close() {
	if t.netlink != nil {
		t.netlink.Close()
	}
	for _, listener := range t.listeners {
		_ = listener.Close()
	}
	for _, closer := range append(t.closers, t.namespace) {
		_ = closer.Close()
	}
}
