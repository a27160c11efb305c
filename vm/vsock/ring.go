//go:build linux

package vsock

import (
	"errors"
	"fmt"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	maxRingSize    = 1024
	descriptorSize = 16
	flagNext       = 1
	flagReadable   = 0
	flagWritable   = 2
	flagQuiet      = 1 // in either ring's flags: do not notify me
)

// region is a piece of guest memory, which rings know by QEMU's address and buffers by the guest's.
type region struct {
	guestAddress, qemuAddress uint64
	data                      []byte
	mapping                   []byte
}

type memory []region

func (m memory) slice(base func(region) uint64, address, size uint64) ([]byte, error) {
	for _, r := range m {
		offset, length := address-base(r), uint64(len(r.data))
		if address >= base(r) && offset <= length && size <= length-offset {
			return r.data[offset : offset+size : offset+size], nil
		}
	}
	return nil, fmt.Errorf("%d bytes at %#x lie outside guest memory", size, address)
}

func byGuest(r region) uint64 { return r.guestAddress }
func byQEMU(r region) uint64  { return r.qemuAddress }

// ring is a split virtqueue. The guest can change all of it at any time, so each value is read
// once and checked before use.
type ring struct {
	size                                    uint16
	tableAddress, usedAddress, availAddress uint64
	kick, call                              int // eventfds, or -1
	enabled                                 bool

	memory             memory
	table, avail, used []byte // nil while stopped
	next, filled       uint16
	notified           uint16
}

func (r *ring) running() bool { return r.table != nil && r.enabled }

// start finds the ring in memory.
func (r *ring) start(m memory) error {
	size := uint64(r.size)
	if size == 0 || size > maxRingSize || size&(size-1) != 0 {
		return fmt.Errorf("ring of %d entries", size)
	}
	table, err1 := m.slice(byQEMU, r.tableAddress, descriptorSize*size)
	avail, err2 := m.slice(byQEMU, r.availAddress, 4+2*size)
	used, err3 := m.slice(byQEMU, r.usedAddress, 4+8*size)
	if err := errors.Join(err1, err2, err3); err != nil {
		return err
	}
	if (uintptr(unsafe.Pointer(&avail[0]))|uintptr(unsafe.Pointer(&used[0])))%4 != 0 {
		return errors.New("misaligned ring")
	}
	r.memory, r.table, r.avail, r.used = m, table, avail, used
	r.filled = uint16(atomic.LoadUint32(word(used)) >> 16)
	r.notified = r.filled
	return nil
}

// word is a ring's flags and index, which must change together and in order with its entries.
func word(b []byte) *uint32 { return (*uint32)(unsafe.Pointer(&b[0])) }

// offered counts the buffers that the guest has offered and we have not used.
func (r *ring) offered() int {
	if !r.running() {
		return 0
	}
	return int(min(uint16(atomic.LoadUint32(word(r.avail))>>16)-r.next, r.size))
}

// buffer is one descriptor chain.
type buffer struct {
	head  uint16
	spans spans
}

// peek reads the offered buffer that is ahead places from the next into b.
func (r *ring) peek(ahead int, direction uint16, b *buffer) error {
	b.head = le.Uint16(r.avail[4+2*((r.next+uint16(ahead))%r.size):])
	b.spans = b.spans[:0]
	for index := b.head; ; {
		if index >= r.size || len(b.spans) == int(r.size) {
			return errors.New("descriptor chain leaves the ring or loops")
		}
		descriptor := [descriptorSize]byte(r.table[descriptorSize*int(index):])
		flags := le.Uint16(descriptor[12:])
		if flags&^flagNext != direction {
			return fmt.Errorf("descriptor with flags %#x", flags)
		}
		span, err := r.memory.slice(byGuest, le.Uint64(descriptor[0:]), uint64(le.Uint32(descriptor[8:])))
		if err != nil {
			return err
		}
		b.spans = append(b.spans, span)
		if flags&flagNext == 0 {
			break
		}
		index = le.Uint16(descriptor[14:])
	}
	if b.spans.size() < headerSize {
		return errors.New("buffer smaller than a header")
	}
	return nil
}

// use returns the next buffer to the guest, which sees it after publish.
func (r *ring) use(head uint16, written int) {
	entry := r.used[4+8*int(r.filled%r.size):]
	le.PutUint32(entry, uint32(head))
	le.PutUint32(entry[4:], uint32(written))
	r.next++
	r.filled++
}

// publish shows the guest a whole batch, and says whether we want kicks.
func (r *ring) publish(wantKicks bool) {
	if !r.running() {
		return
	}
	state := uint32(r.filled) << 16
	if !wantKicks {
		state |= flagQuiet
	}
	atomic.StoreUint32(word(r.used), state)
}

// unnotified is how many used buffers the guest has had no interrupt for.
func (r *ring) unnotified() int { return int(r.filled - r.notified) }

// interrupt tells the guest of what has been published.
func (r *ring) interrupt() {
	if r.running() && r.unnotified() > 0 && atomic.LoadUint32(word(r.avail))&flagQuiet == 0 {
		r.signal()
	}
	r.notified = r.filled
}

// signal raises the ring's interrupt. A guest ignores one that brings nothing new.
func (r *ring) signal() {
	_, _ = unix.Write(r.call, []byte{1, 0, 0, 0, 0, 0, 0, 0}) // fails only if one is pending
}
