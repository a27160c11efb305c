//go:build linux

package tunnel

import (
	"net/netip"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/sys/unix"

	"atelier/guest/wire"
)

const (
	// maxNames bounds the table; past it, the oldest name loses its address.
	maxNames = 1 << 16
	// A name counts as never dialled if no connection follows its lookup within dialWithin.
	// A busy cage may only be slow to connect, and gets longer.
	dialWithin, busyDialWithin = 2 * time.Second, 30 * time.Second
)

// names gives each name a made-up address. No query leaves the guest.
type names struct {
	mu        sync.Mutex
	addresses map[string]netip.Addr
	byAddress map[netip.Addr]string
	made      int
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
		index := n.made % maxNames
		n.made++
		address = netip.AddrFrom4([4]byte{198, 19, byte(index >> 8), byte(index)})
		delete(n.addresses, n.byAddress[address])
		n.addresses[name] = address
		n.byAddress[address] = name
	}
	return address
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

// answer builds the reply to a query, and returns the name asked for.
func (n *names) answer(query []byte) (reply []byte, name string, err error) {
	var parser dnsmessage.Parser
	header, err := parser.Start(query)
	if err != nil {
		return nil, "", err
	}
	question, err := parser.Question()
	if err != nil {
		return nil, "", err
	}
	name = strings.ToLower(strings.TrimSuffix(question.Name.String(), "."))
	message := dnsmessage.Message{
		Header:    dnsmessage.Header{ID: header.ID, Response: true, Authoritative: true, RecursionDesired: header.RecursionDesired, RecursionAvailable: true},
		Questions: []dnsmessage.Question{question},
	}
	if question.Type == dnsmessage.TypeA {
		address := [4]byte{127, 0, 0, 1}
		if !isLocal(name) {
			address = n.addressOf(name).As4()
		}
		message.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET},
			Body:   &dnsmessage.AResource{A: address},
		}}
	}
	reply, err = message.Pack()
	return reply, name, err
}

func isLocal(name string) bool { return strings.HasSuffix("."+name, ".localhost") }

func (t *Tunnel) serveNames() {
	query := make([]byte, 1500)
	for {
		size, from, err := t.resolver.ReadFromUDPAddrPort(query)
		if err != nil {
			return
		}
		reply, name, err := t.names.answer(query[:size])
		if err != nil {
			continue
		}
		if !isLocal(name) {
			t.awaitDial(name, from.Port())
		}
		_, _ = t.resolver.WriteToUDPAddrPort(reply, from) // the asker may have gone
	}
}

func (t *Tunnel) awaitDial(name string, port uint16) {
	process := t.cage.Owner(unix.SOCK_DGRAM, port)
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
