//go:build linux

package vsock

import (
	"bytes"
	"errors"

	"golang.org/x/sys/unix"
)

const (
	// window is what the guest may send on a connection beyond what the host has taken.
	window = 1 << 20
	// turn is how many buffers a connection fills before the next has its turn.
	turn = 16
	// An interrupt for sent packets only lets the guest free them, and costs it a task switch.
	// So it waits for sentBatch of them, which is fewer than fill the ring, or for a lull.
	sentBatch        = 7
	lullMilliseconds = 20
	// Whatever the guest does, it costs no more than these.
	maxConnections = 8192
	maxReplies     = 4 * maxConnections
	maxBacklog     = 128 << 20
)

// device moves bytes between the rings and unix sockets, straight from and into guest memory.
// One goroutine does all of it, so nothing is locked.
type device struct {
	rx, tx    ring
	poll      int
	hostPorts map[uint32]*handover

	byPorts  map[ports]*connection
	byFD     map[int]*connection
	lastPort uint32
	replies  []header      // packets with no payload, waiting for a buffer
	ready    []*connection // may have bytes for the guest
	backlog  int
	spare    bytes.Buffer // an emptied backlog, so that a long stream makes no garbage

	buffers [turn]buffer
	scratch spans
}

// step does the work that the rings allow, and reports whether there is more without waiting.
func (d *device) step() (more bool, err error) {
	for range d.tx.offered() {
		if err := d.takePacket(); err != nil {
			return false, err
		}
	}
	for _, port := range d.hostPorts {
		port.flush()
	}
	if err := d.sendReplies(); err != nil {
		return false, err
	}
	for range len(d.ready) {
		if len(d.replies) > 0 || d.rx.offered() == 0 {
			break
		}
		c := d.ready[0]
		d.ready = d.ready[1:]
		c.queued = false
		if err := d.sendData(c); err != nil {
			return false, err
		}
	}
	wanting := len(d.replies) > 0 || len(d.ready) > 0
	d.tx.publish(true)
	d.rx.publish(wanting)
	d.rx.interrupt()
	if d.tx.unnotified() >= sentBatch {
		d.tx.interrupt()
	}
	// Looked at after publish: a buffer offered before it came with no kick.
	return wanting && d.rx.offered() > 0, nil
}

func (d *device) takePacket() error {
	b := &d.buffers[0]
	if err := d.tx.peek(0, flagReadable, b); err != nil {
		return err
	}
	defer d.tx.use(b.head, 0)
	var raw [headerSize]byte
	b.spans.readInto(raw[:])
	h, routable := parseHeader(&raw)
	if h.length > maxPayload || int(h.length) > b.spans.size()-headerSize {
		return errors.New("packet longer than its buffer")
	}
	if len(d.replies) > maxReplies {
		return errors.New("the guest sends without receiving")
	}
	c := d.byPorts[h.ports]
	switch {
	case routable && c != nil:
		d.scratch = b.spans.appendRange(d.scratch[:0], headerSize, int(h.length))
		d.receive(c, h, d.scratch)
	case routable && h.op == opRequest && d.connectToHost(h):
	case h.op != opReset:
		d.reply(h.ports, opReset, 0)
	}
	return nil
}

func (d *device) reply(p ports, op uint16, flags uint32) {
	d.replies = append(d.replies, header{ports: p, op: op, flags: flags})
}

func (d *device) sendReplies() error {
	for len(d.replies) > 0 && d.rx.offered() > 0 {
		b := &d.buffers[0]
		if err := d.rx.peek(0, flagWritable, b); err != nil {
			return err
		}
		d.send(b, d.replies[0])
		d.replies = d.replies[1:]
	}
	return nil
}

// send completes a buffer whose payload is in place. Every packet carries our credit.
func (d *device) send(b *buffer, h header) {
	h.window = window
	if c := d.byPorts[h.ports]; c != nil {
		h.forwarded, c.announced = c.forwarded, c.forwarded
	}
	raw := h.encode()
	b.spans.writeFrom(raw[:])
	d.rx.use(b.head, headerSize+int(h.length))
}

// sendData fills up to one turn's buffers from c with a single read.
func (d *device) sendData(c *connection) error {
	if c.state != open || c.credit() == 0 {
		return nil
	}
	var sizes [turn]int
	room, count := 0, 0
	d.scratch = d.scratch[:0]
	for offered := min(turn, d.rx.offered()); count < offered && room < c.credit(); count++ {
		b := &d.buffers[count]
		if err := d.rx.peek(count, flagWritable, b); err != nil {
			return err
		}
		sizes[count] = min(b.spans.size()-headerSize, maxPayload, c.credit()-room)
		d.scratch = b.spans.appendRange(d.scratch, headerSize, sizes[count])
		room += sizes[count]
	}
	if room == 0 {
		return errors.New("receive buffers with no room for data")
	}
	n, err := unix.Readv(c.fd, d.scratch)
	if errors.Is(err, unix.EAGAIN) {
		c.readable = false
		return nil
	}
	if n <= 0 {
		d.reply(c.ports, opShutdown, shutdownReceive|shutdownSend)
		d.drop(c)
		return nil
	}
	c.sent += uint32(n)
	for i := 0; n > 0; i++ {
		size := min(n, sizes[i])
		d.send(&d.buffers[i], header{ports: c.ports, op: opData, length: uint32(size)})
		n -= size
	}
	d.wake(c)
	return nil
}

// wake queues c for a turn if it could use one.
func (d *device) wake(c *connection) {
	if c.state == open && c.readable && !c.queued && c.credit() > 0 {
		c.queued = true
		d.ready = append(d.ready, c)
	}
}
