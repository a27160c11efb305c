//go:build linux

package vsock

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

type state int

const (
	greeting  state = iota // the host has yet to name a port
	requested              // the guest has yet to accept
	open
	draining // the guest is gone, and its last bytes are not yet with the host
	closed
)

// firstHostPort keeps the ports that we make up apart from those that the host listens on.
const firstHostPort = 1 << 30

type connection struct {
	ports
	fd       int
	state    state
	greeting []byte

	// Host to guest. The counters wrap.
	readable, queued                bool
	sent, peerWindow, peerForwarded uint32

	// Guest to host.
	backlog              bytes.Buffer
	forwarded, announced uint32
}

func (c *connection) credit() int {
	return max(0, int(min(c.peerWindow, 1<<30))-int(c.sent-c.peerForwarded))
}

func (d *device) watch(fd int, events uint32) error {
	return unix.EpollCtl(d.poll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: events, Fd: int32(fd)})
}

// adopt takes over fd, or closes it and returns nil.
func (d *device) adopt(fd int, initial state) *connection {
	if len(d.byFD) >= maxConnections || d.watch(fd, unix.EPOLLIN|unix.EPOLLOUT|unix.EPOLLET) != nil {
		_ = unix.Close(fd)
		return nil
	}
	c := &connection{fd: fd, state: initial}
	d.byFD[fd] = c
	return c
}

func (d *device) drop(c *connection) {
	if d.byPorts[c.ports] == c {
		delete(d.byPorts, c.ports)
	}
	delete(d.byFD, c.fd)
	_ = unix.Close(c.fd)
	d.backlog -= c.backlog.Len()
	c.state = closed
	c.backlog = bytes.Buffer{}
}

func (d *device) connectToHost(h header) bool {
	if len(d.byFD) >= maxConnections {
		return false
	}
	fd, listening := d.hostPorts[h.host].open()
	if !listening {
		return false
	}
	c := d.adopt(fd, open)
	if c == nil {
		return false
	}
	c.ports = h.ports
	c.peerWindow, c.peerForwarded = h.window, h.forwarded
	d.byPorts[c.ports] = c
	d.reply(c.ports, opResponse, 0)
	return true
}

// hostEvent handles readiness of c's socket.
func (d *device) hostEvent(c *connection, events uint32) {
	c.readable = c.readable || events&^unix.EPOLLOUT != 0
	switch {
	case c.state == greeting:
		d.readGreeting(c)
	case c.state == requested && events&unix.EPOLLHUP != 0:
		d.reply(c.ports, opReset, 0)
		d.drop(c)
	case c.backlog.Len() > 0:
		d.forward(c, nil)
	}
	d.wake(c)
}

func (d *device) readGreeting(c *connection) {
	for next := []byte{0}; !bytes.HasSuffix(c.greeting, []byte("\n")); {
		n, err := unix.Read(c.fd, next)
		if errors.Is(err, unix.EAGAIN) {
			return
		}
		if n <= 0 || len(c.greeting) == maxGreeting {
			d.drop(c)
			return
		}
		c.greeting = append(c.greeting, next[0])
	}
	number, found := strings.CutPrefix(strings.TrimSpace(string(c.greeting)), "CONNECT ")
	port, err := strconv.ParseUint(number, 10, 32)
	if !found || err != nil {
		d.drop(c)
		return
	}
	for taken := true; taken; taken = d.byPorts[c.ports] != nil {
		d.lastPort = (d.lastPort + 1) % firstHostPort
		c.ports = ports{host: firstHostPort + d.lastPort, guest: uint32(port)}
	}
	c.state = requested
	d.byPorts[c.ports] = c
	d.reply(c.ports, opRequest, 0)
}

// receive handles the guest's packet on a known connection.
func (d *device) receive(c *connection, h header, payload spans) {
	c.peerWindow, c.peerForwarded = h.window, h.forwarded
	fits := c.backlog.Len()+int(h.length) <= window && d.backlog+int(h.length) <= maxBacklog
	switch {
	case h.op == opResponse && c.state == requested:
		c.state = open
		_, _ = unix.Write(c.fd, fmt.Appendf(nil, "OK %d\n", c.host)) // a host that left shows on reading
	case h.op == opData && c.state == open && fits:
		d.forward(c, payload)
	case h.op == opCreditUpdate:
	case h.op == opCreditRequest:
		d.reply(c.ports, opCreditUpdate, 0)
	case h.op == opShutdown && h.flags != shutdownReceive|shutdownSend:
		// Half-close is not carried; the protocol above frames its ends.
	default:
		if h.op != opReset {
			d.reply(c.ports, opReset, 0)
		}
		delete(d.byPorts, c.ports)
		c.state = draining
		d.forward(c, nil)
	}
	d.wake(c)
}

// forward gives the host the backlog and then payload, and keeps what it does not take.
func (d *device) forward(c *connection, payload spans) {
	before := c.backlog.Len()
	if before > 0 {
		payload = append(spans{c.backlog.Bytes()}, payload...)
	}
	n, err := unix.Writev(c.fd, payload)
	if errors.Is(err, unix.EAGAIN) {
		n = 0
	} else if err != nil {
		n = payload.size() // the host has closed; what it wrote first is still to be delivered
	}
	c.backlog.Next(n)
	for _, rest := range payload.appendRange(nil, max(n, before), maxPayload) {
		if c.backlog.Cap() == 0 {
			c.backlog, d.spare = d.spare, c.backlog
		}
		c.backlog.Write(rest)
	}
	if c.backlog.Len() == 0 && c.backlog.Cap() > 0 {
		c.backlog, d.spare = bytes.Buffer{}, c.backlog
	}
	d.backlog += c.backlog.Len() - before
	c.forwarded += uint32(n)
	switch {
	case c.state == draining && c.backlog.Len() == 0:
		d.drop(c)
	case c.state == open && c.forwarded-c.announced > min(window, c.peerWindow)/2:
		// Linux sends no more ahead than its own buffer holds, however much it is offered.
		c.announced = c.forwarded
		d.reply(c.ports, opCreditUpdate, 0)
	}
}
