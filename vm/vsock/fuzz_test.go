//go:build linux

package vsock

import (
	"bytes"
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

// checkInvariants holds after anything that a guest does.
func (g *testGuest) checkInvariants() {
	buffered := 0
	for _, c := range g.byFD {
		buffered += c.backlog.Len()
		if c.backlog.Len() > window {
			g.Fatalf("a connection holds %d bytes", c.backlog.Len())
		}
	}
	for ends, c := range g.byPorts {
		if g.byFD[c.fd] != c || c.ports != ends {
			g.Fatalf("%+v leads to a connection that is closed, or another's", ends)
		}
	}
	if buffered != g.backlog {
		g.Fatalf("%d bytes are buffered, and %d are counted", buffered, g.backlog)
	}
}

// FuzzRings lays the input over both virtqueues while a connection has data going each way.
func FuzzRings(f *testing.F) {
	seed := newTestGuest(f)
	seed.connect(7, window)
	buffer, _ := seed.offer(txRing, headerSize+5, flagReadable)
	raw := turned(header{ports: ports{host: testPort, guest: 7}, op: opData, length: 5, window: window}.encode())
	copy(buffer, raw[:])
	f.Add(bytes.Clone(seed.ram[:2*ringBytes]), raw[:])
	f.Add(bytes.Repeat([]byte{1, 0}, ringBytes), []byte{})
	f.Fuzz(func(t *testing.T, rings, packet []byte) {
		g := newTestGuest(t)
		_, host := g.connect(7, window)
		_, err := host.Write(make([]byte, 20_000))
		g.check(err)
		copy(g.ram[:2*ringBytes], rings)
		for slot := range uint16(testRing) {
			copy(g.ram[bufferAddress(txRing, slot):][:testBuffer], packet)
		}
		for i := 0; i < 4 && g.run() == nil; i++ {
			g.checkInvariants()
		}
	})
}

// FuzzPackets reads the input as well-framed packets in any order, mixed with what the host does.
// Such a guest can lose its connections, and never stop the device.
func FuzzPackets(f *testing.F) {
	f.Add([]byte{opData, 0, 200, 9, 8, 0, 50, 0, opCreditRequest, 0, 0, 9, opShutdown, 0, 0, 3, opRequest, 1, 0, 9, 9, 0, 0, 0})
	f.Add([]byte{opResponse, 0, 0, 0, opReset, 0, 0, 0, opRequest, 0, 0, 0, opRequest, 0, 0, 0, 0, 2, 1, 1})
	f.Fuzz(func(t *testing.T, script []byte) {
		g := newTestGuest(t)
		_, host := g.connect(0, window)
		for step := range slices.Chunk(script[:min(len(script), 1024)&^3], 4) {
			switch op, size := step[0]%10, int(step[2]); op {
			case 8:
				_, _ = host.Write(make([]byte, size%4)) // the guest may have reset it
			case 9:
				_ = host.Close()
			default:
				g.check(g.transmit(header{
					ports: ports{host: testPort, guest: uint32(step[1] % 4)}, op: uint16(op),
					flags: uint32(step[3] % 4), window: uint32(step[3]) << (step[1] % 32), forwarded: -uint32(step[1] >> 6),
				}, make([]byte, 15*size)))
			}
			g.packets()
			g.checkInvariants()
		}
	})
}

// FuzzVhost feeds the requests that carry the guest's choice of ring sizes and addresses.
func FuzzVhost(f *testing.F) {
	f.Add(uint8(setRingAddress), uint64(1), uint64(testMemory-8), uint64(2), uint64(1<<64-1), uint64(0))
	f.Add(uint8(setRingSize), uint64(1|1024<<32), uint64(0), uint64(0), uint64(0), uint64(0))
	f.Add(uint8(setMemoryTable), uint64(1), uint64(0), uint64(1<<64-4096), uint64(0), uint64(8192))
	f.Add(uint8(setMemoryTable), uint64(1), uint64(0), uint64(2*testMemory), uint64(0), uint64(testMemory))
	f.Fuzz(func(t *testing.T, request uint8, a, b, c, d, e uint64) {
		g := newTestGuest(t)
		g.offer(txRing, headerSize, flagReadable)
		var fds []int
		if request == setMemoryTable {
			ram, err := unix.MemfdCreate("ram", 0)
			g.check(err)
			g.check(unix.Ftruncate(ram, testMemory))
			fds = append(fds, ram)
		}
		if _, err := g.front.handle(uint32(request), vhostPayload(a, b, c, d, e), fds); err != nil {
			return
		}
		if g.rx.start(g.front.memory) == nil && g.tx.start(g.front.memory) == nil && g.run() == nil {
			g.checkInvariants()
		}
	})
}
