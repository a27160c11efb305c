//go:build linux

package tunnel

import (
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"atelier/guest/rawfd"
)

// maxRelayed bounds a cage's open connections to other cages. Each costs the supervisor memory.
const maxRelayed = 2048

// Localhosts lets each group of cages share one localhost. Every cage keeps its own network namespace,
// and with it its own ports and its own way out. A connection to a port on which only another cage of
// the group listens is captured, and carried there.
type Localhosts struct {
	listeners listeners

	mu        sync.Mutex
	groups    map[string]*group
	lastGroup uint64
}

type group struct {
	name string
	id   uint64
	// members has the oldest first, which gets a port's connections if several listen on it.
	members []*member
}

// member is a cage in a group. A nil one is a cage that shares nothing.
type member struct {
	all    *Localhosts
	group  *group
	tunnel *Tunnel
	cookie uint64
	// steering is nil until the cage first has company, so that a single session pays nothing for it.
	steering io.Closer
	relayed  atomic.Int64
}

// NewLocalhosts serves the cages in a cgroup.
func NewLocalhosts(cgroup string) (*Localhosts, error) {
	listeners, err := countListeners(cgroup)
	return &Localhosts{listeners: listeners, groups: map[string]*group{}, lastGroup: firstGroup}, err
}

// Join adds a cage to the named group, if it has a name. Call it before the cage runs a command.
func (l *Localhosts) Join(name string, t *Tunnel) error {
	if name == "" {
		return nil
	}
	m := &member{all: l, tunnel: t}
	raw, err := t.capture.SyscallConn()
	if err != nil {
		return err
	}
	err = rawfd.Control(raw, func(fd int) (err error) {
		m.cookie, err = unix.GetsockoptUint64(fd, unix.SOL_SOCKET, unix.SO_NETNS_COOKIE)
		return err
	})
	if err != nil {
		return err
	}
	if err := l.add(name, m); err != nil {
		m.leave()
		return err
	}
	t.member = m
	return nil
}

func (l *Localhosts) add(name string, m *member) (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.groups[name] == nil {
		l.lastGroup++
		l.groups[name] = &group{name: name, id: l.lastGroup}
	}
	g := l.groups[name]
	m.group = g
	g.members = append(g.members, m)
	for _, port := range m.tunnel.localPorts {
		err = errors.Join(err, m.keep(port))
	}
	err = errors.Join(err, l.listeners.groups.Put(m.cookie, g.id))
	for _, each := range g.members {
		if err == nil && each.steering == nil && len(g.members) > 1 {
			each.steering, err = each.tunnel.steerIf(l.listeners.onlyInGroup(each.cookie, g.id))
		}
	}
	return err
}

func (m *member) keep(port uint16) error {
	if m == nil {
		return nil
	}
	return m.all.listeners.keep(m.cookie, port)
}

// leave is called once the cage's processes, and so its listeners, have gone.
func (m *member) leave() {
	if m == nil {
		return
	}
	l, g := m.all, m.group
	gone := []uint64{m.cookie, m.cookie | ofSupervisor}
	l.mu.Lock()
	g.members = slices.DeleteFunc(slices.Clone(g.members), func(other *member) bool { return other == m })
	if len(g.members) == 0 {
		delete(l.groups, g.name)
		gone = append(gone, g.id)
	}
	l.mu.Unlock()
	go func() {
		if m.steering != nil {
			_ = m.steering.Close()
		}
		_ = l.listeners.groups.Delete(m.cookie) // add may have failed before it was put there
		l.listeners.forget(gone...)
	}()
}

// relay carries a connection to the cage of the group that listens on its port, or else resets it.
func (m *member) relay(client *net.TCPConn) {
	if m == nil {
		reset(client)
		return
	}
	defer m.relayed.Add(-1)
	var server *net.TCPConn
	if m.relayed.Add(1) <= maxRelayed {
		server = m.dialGroup(client.LocalAddr().(*net.TCPAddr))
	}
	if server == nil {
		reset(client)
		return
	}
	var up sync.WaitGroup
	up.Go(func() { pass(server, client) })
	pass(client, server)
	up.Wait()
	_, _ = client.Close(), server.Close()
}

func (m *member) dialGroup(to *net.TCPAddr) *net.TCPConn {
	m.all.mu.Lock()
	members := m.group.members
	m.all.mu.Unlock()
	port := to.AddrPort().Port()
	for _, other := range members {
		if other != m && m.all.listeners.has(other.cookie, port) && !other.tunnel.leadsToHost(port) {
			if server, err := other.tunnel.Dial(port, to.AddrPort().Addr().Unmap()); err == nil {
				return server
			}
		}
	}
	return nil
}

// pass carries one direction. The kernel splices it, so the bytes are not copied.
func pass(to, from *net.TCPConn) {
	_, err := io.Copy(to, from)
	switch {
	case err == nil:
		_ = to.CloseWrite()
	case errors.Is(err, unix.EPIPE):
		// That end has gone. The other direction delivers what it sent last, and then ends too.
	default:
		reset(to) // so that a cut stream cannot pass for a whole one
		reset(from)
	}
}
