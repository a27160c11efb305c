//go:build linux

package tunnel

import (
	"encoding/binary"
	"net/netip"
	"sync"
	"time"

	"atelier/guest/wire"
)

const (
	// maxNames bounds the table; past it, the oldest name loses its address.
	maxNames = 1 << 16
	// A name counts as never dialled if no connection follows its lookup within dialWithin.
	// A busy cage may only be slow to connect, and gets longer.
	dialWithin, busyDialWithin = 2 * time.Second, 30 * time.Second
)

// names gives each name a made-up address. No query for an address leaves the guest.
type names struct {
	mu        sync.Mutex
	addresses map[string]netip.Addr
	byAddress map[netip.Addr]string
	made      int
	// real holds the addresses that rules name. They stand for themselves, and no name gets one.
	real      map[netip.Addr]bool
	undialled map[string]*lookup
}

type lookup struct {
	process wire.Process
	timer   *time.Timer
	began   time.Time
	// cpu is the cage's processor time when the timer was set.
	cpu time.Duration
}

func (n *names) addressOf(name string) netip.Addr {
	n.mu.Lock()
	defer n.mu.Unlock()
	address, known := n.addresses[name]
	if !known {
		address = n.nextAddressLocked()
		delete(n.addresses, n.byAddress[address])
		n.addresses[name] = address
		n.byAddress[address] = name
	}
	return address
}

func (n *names) nextAddressLocked() (address netip.Addr) {
	bytes := madeUp.Addr().As4()
	for range maxNames {
		binary.BigEndian.PutUint16(bytes[2:], uint16(n.made%maxNames))
		n.made++
		address = netip.AddrFrom4(bytes)
		if !n.real[address] {
			break
		}
	}
	return address
}

// setReal takes addresses away from the names that have them. Those get new ones at their next lookup.
func (n *names) setReal(addresses map[netip.Addr]bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.real = addresses
	for address := range addresses {
		if name, taken := n.byAddress[address]; taken {
			delete(n.addresses, name)
			delete(n.byAddress, address)
		}
	}
}

// hostOf returns the name behind an address, or else the address.
func (n *names) hostOf(address netip.Addr) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	if name, known := n.byAddress[address]; known {
		return name
	}
	return address.String()
}

// takeLookup forgets a lookup, and returns it if it was still waiting for its connection.
func (n *names) takeLookup(name string) *lookup {
	n.mu.Lock()
	defer n.mu.Unlock()
	pending := n.undialled[name]
	if pending != nil {
		pending.timer.Stop()
		delete(n.undialled, name)
	}
	return pending
}

func (t *Tunnel) awaitDial(name string, process wire.Process) {
	t.names.mu.Lock()
	defer t.names.mu.Unlock()
	if t.names.undialled[name] == nil {
		timer := time.AfterFunc(dialWithin, func() {
			if !t.waitLonger(name) {
				t.reportUndialled(name)
			}
		})
		t.names.undialled[name] = &lookup{process, timer, time.Now(), t.cage.CPU()}
	}
}

// waitLonger sets a lookup's timer again if the cage has been busy since it was last set.
func (t *Tunnel) waitLonger(name string) bool {
	cpu := t.cage.CPU()
	t.names.mu.Lock()
	defer t.names.mu.Unlock()
	pending := t.names.undialled[name]
	if pending == nil || cpu-pending.cpu < dialWithin/10 || time.Since(pending.began) > busyDialWithin {
		return false
	}
	pending.cpu = cpu
	pending.timer.Reset(dialWithin)
	return true
}

func (t *Tunnel) reportUndialled(name string) {
	if pending := t.names.takeLookup(name); pending != nil {
		t.cage.Report(wire.Observation{Seen: wire.LookedUp, Protocol: "dns", Target: name, Process: pending.process})
	}
}
