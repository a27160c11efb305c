//go:build linux

package vsock

import (
	"errors"
	"net"
	"testing"

	"golang.org/x/sys/unix"
)

// The layout of the test guest's memory: each ring, then a buffer for each of its entries.
const (
	testRing    = 16
	testBuffer  = 4096
	availOffset = testRing * descriptorSize
	usedOffset  = availOffset + 64
	ringBytes   = 512
	testMemory  = 2*ringBytes + 2*testRing*testBuffer
	testPort    = 1025
	rxRing      = 0
	txRing      = 1
)

// testGuest is a virtio driver with no VM around it. It steps the device by hand.
type testGuest struct {
	testing.TB
	*device
	front         frontEnd
	port          *Port
	ram           []byte
	offers, taken [2]uint16
}

type packet struct {
	header
	payload []byte
}

func newTestGuest(t testing.TB) *testGuest {
	d, err1 := newDevice()
	port, inherited, err2 := NewPort()
	ram, err3 := unix.MemfdCreate("ram", 0)
	g := &testGuest{TB: t, device: d, front: frontEnd{device: d}, port: port}
	g.check(errors.Join(err1, err2, err3))
	g.check(unix.Ftruncate(ram, testMemory))
	g.check(d.addPort(testPort, int(inherited.Fd())))
	t.Cleanup(func() {
		for _, c := range d.byFD {
			d.drop(c)
		}
		for _, fd := range append(d.hostPorts[testPort].waiting, d.poll, d.rx.kick, d.tx.kick, d.rx.call, d.tx.call) {
			_ = unix.Close(fd)
		}
		g.check(errors.Join(g.front.mapMemory(nil, nil), port.Close(), inherited.Close()))
	})
	t.Cleanup(func() { d.rx.table, d.tx.table = nil, nil })
	g.request(setMemoryTable, []int{ram}, 1, 0, testMemory, 0, 0)
	g.ram = g.front.memory[0].data
	for index := range uint64(2) {
		kick, err := unix.Eventfd(0, 0)
		g.check(err)
		base := index * ringBytes
		g.request(setRingSize, nil, index|testRing<<32)
		g.request(setRingAddress, nil, index, base, base+usedOffset, base+availOffset)
		g.request(setRingKick, []int{kick}, index)
		g.request(setRingEnabled, nil, index|1<<32)
	}
	for range testRing {
		g.offer(rxRing, testBuffer, flagWritable)
	}
	return g
}

func (g *testGuest) check(err error) {
	g.Helper()
	if err != nil {
		g.Fatal(err)
	}
}

func vhostPayload(words ...uint64) []byte {
	payload := make([]byte, 8+maxRegions*regionSize)
	for i, word := range words {
		le.PutUint64(payload[8*i:], word)
	}
	return payload
}

func (g *testGuest) request(request uint32, fds []int, words ...uint64) {
	g.Helper()
	_, err := g.front.handle(request, vhostPayload(words...), fds)
	g.check(err)
}

func bufferAddress(ring int, slot uint16) int {
	return 2*ringBytes + (ring*testRing+int(slot))*testBuffer
}

// offer gives the device the ring's next buffer, and returns it with its descriptor.
func (g *testGuest) offer(ring int, size uint32, flags uint16) (buffer, descriptor []byte) {
	base, slot := g.ram[ring*ringBytes:], g.offers[ring]%testRing
	descriptor = base[int(slot)*descriptorSize:][:descriptorSize]
	le.PutUint64(descriptor, uint64(bufferAddress(ring, slot)))
	le.PutUint32(descriptor[8:], size)
	le.PutUint16(descriptor[12:], flags)
	le.PutUint16(base[availOffset+4+2*slot:], slot)
	g.offers[ring]++
	le.PutUint16(base[availOffset+2:], g.offers[ring])
	return g.ram[bufferAddress(ring, slot):][:testBuffer], descriptor
}

// turned swaps the two ends in a packet's header, so that the device's own codec serves the guest.
func turned(raw [headerSize]byte) (out [headerSize]byte) {
	out = raw
	copy(out[0:], raw[8:16])
	copy(out[8:], raw[0:8])
	copy(out[16:], raw[20:24])
	copy(out[20:], raw[16:20])
	return out
}

// transmit sends one packet, and returns the device's complaint.
func (g *testGuest) transmit(h header, payload []byte) error {
	h.length += uint32(len(payload))
	buffer, _ := g.offer(txRing, uint32(headerSize+len(payload)), flagReadable)
	raw := turned(h.encode())
	copy(buffer[copy(buffer, raw[:]):], payload)
	return g.run()
}

// run does one round of the device's loop without waiting.
func (g *testGuest) run() error {
	for _, event := range g.wait(make([]unix.EpollEvent, 128), false) {
		if c := g.byFD[int(event.Fd)]; c != nil {
			g.hostEvent(c, event.Events)
		}
	}
	_, err := g.step()
	return err
}

// packets takes what the device has for the guest, and offers the buffers again.
func (g *testGuest) packets() (all []packet) {
	g.check(g.run())
	for ; g.taken[rxRing] != le.Uint16(g.ram[usedOffset+2:]); g.taken[rxRing]++ {
		slot := le.Uint16(g.ram[usedOffset+4+8*(g.taken[rxRing]%testRing):])
		buffer := g.ram[bufferAddress(rxRing, slot):][:testBuffer]
		raw := turned([headerSize]byte(buffer))
		h, routable := parseHeader(&raw)
		if !routable {
			g.Fatalf("the device sent a packet that is not for the guest: %x", raw)
		}
		all = append(all, packet{h, append([]byte(nil), buffer[headerSize:][:h.length]...)})
		g.offer(rxRing, testBuffer, flagWritable)
	}
	return all
}

func (g *testGuest) expect(op uint16) packet {
	g.Helper()
	got := g.packets()
	if len(got) != 1 || got[0].op != op {
		g.Fatalf("want one packet with op %d, got %+v", op, got)
	}
	return got[0]
}

// connect opens a connection from a guest port, and returns the host's end.
func (g *testGuest) connect(from, window uint32) (ports, net.Conn) {
	g.Helper()
	ends := ports{host: testPort, guest: from}
	g.check(g.transmit(header{ports: ends, op: opRequest, window: window}, nil))
	g.expect(opResponse)
	conn, err := g.port.Accept()
	g.check(err)
	g.Cleanup(func() { _ = conn.Close() })
	return ends, conn
}
