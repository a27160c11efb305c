package egress

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"

	"atelier/guest/wire"
	"atelier/sessions/control"
)

func (r *rig) LookupTXT(ctx context.Context, name string) ([]string, error) {
	r.locked(func() { r.lookedUp = append(r.lookedUp, name) })
	switch name {
	case "empty.test.":
		return nil, &net.DNSError{IsNotFound: true}
	case "broken.test.":
		return nil, errors.New("the server misbehaves")
	case "slow.test.":
		<-ctx.Done()
	}
	return []string{"replicaSet=a"}, ctx.Err()
}

func (r *rig) LookupSRV(_ context.Context, _, _, name string) (string, []*net.SRV, error) {
	r.locked(func() { r.lookedUp = append(r.lookedUp, name) })
	return "", []*net.SRV{{Target: "shard.db.test.", Port: 27017, Priority: 1, Weight: 2}}, nil
}

func (r *rig) records(kind wire.RecordType, name string) string {
	found := r.session.LookUp(r.Context(), kind, Attempt{Host: name, Exe: "/usr/bin/node"})
	return fmt.Sprintf("%v %s %v", found.Services, found.Texts, found.Failed)
}

const noRecords = "[] [] false"

func TestRecordsOfANameThatARuleSpellsOut(t *testing.T) {
	policy := allowing("tcp://db.test:27017", "GET _dmarc.mail.test", "empty.test", "broken.test")
	// These leave something of the rule.
	policy.Rules = append(policy.Rules, Entries("test", true, rules("db.test:443", "POST db.test")...)...)
	r := newRig(t, policy, echo)
	r.equal(r.records(wire.SRV, "_mongodb._tcp.DB.test."), "[{shard.db.test. 27017 1 2}] [] false")
	e := r.event("allow _mongodb._tcp.db.test tcp://db.test:27017")
	r.equal(fmt.Sprintln(e.Protocol, e.Method, e.Exe, e.Routine), "dns SRV /usr/bin/node false\n")
	r.equal(r.records(wire.TXT, "db.test"), "[] [replicaSet=a] false")
	r.equal(r.records(wire.TXT, "_dmarc.mail.test"), "[] [replicaSet=a] false")
	r.equal(r.records(wire.TXT, "empty.test"), noRecords)
	r.event("allow empty.test empty.test")
	r.equal(r.records(wire.TXT, "broken.test"), "[] [] true")
	r.event("failed broken.test broken.test")
	r.equal(r.network(), "_mongodb._tcp.db.test. db.test. _dmarc.mail.test. empty.test. broken.test.")
}

func TestOtherRecordsAreNeverLookedUp(t *testing.T) {
	policy := allowing("db.test", "*.wild.test", "denied.test", "top.test")
	policy.Rules = append(policy.Rules, Entries("test", true, rules("denied.test", "*.top.test")...)...)
	r := newRig(t, policy, echo)
	for name, decider := range map[string]string{
		"other.test": "default", "data.db.test": "default", "a.wild.test": "default", "wild.test": "default", "_a._tcp.a.wild.test": "default",
		"_a._udp.db.test": "default", "_a._tcp.data.db.test": "default", "data._a._tcp.db.test": "default", "_a._tcp._b._tcp.db.test": "default",
		"_" + strings.Repeat("a", 16) + "._tcp.db.test": "default",
		"denied.test": "denied.test", "_a._tcp.denied.test": "denied.test", "_a._tcp.top.test": "*.top.test",
		"_http._tcp.db.test": "mismatch", "_https._tcp.db.test": "mismatch",
	} {
		for _, kind := range []wire.RecordType{wire.SRV, wire.TXT} {
			r.equal(r.records(kind, name), noRecords)
			r.equal(r.event("deny "+name+" "+decider).Routine, decider == "mismatch")
		}
	}
	r.equal(r.records(wire.TXT, "*.wild.test"), noRecords)
	r.event(`deny "*.wild.test" protocol`)

	r.locked(func() { r.paused = errors.New("paused") })
	r.equal(r.records(wire.TXT, "db.test"), noRecords)
	r.event("deny db.test held")
	r.locked(func() { r.paused = nil })

	policy.Offline = true
	r.open(policy)
	r.equal(r.records(wire.TXT, "db.test"), noRecords)
	r.event("deny db.test offline")
	r.equal(r.network(), "")
}

func TestTheSuggestedRuleAllowsALookUp(t *testing.T) {
	r := newRig(t, Policy{}, echo)
	r.records(wire.SRV, "_mongodb._tcp.db.test")
	suggested := control.RemedyFor(r.event("deny _mongodb._tcp.db.test default")).Rule
	r.open(allowing(suggested))
	r.records(wire.SRV, "_mongodb._tcp.db.test")
	r.event("allow _mongodb._tcp.db.test GET,HEAD db.test")
}

func TestOpenLookUpsAreLimited(t *testing.T) {
	r := newRig(t, allowing("slow.test", "db.test"), echo)
	ctx, cancel := context.WithCancel(t.Context())
	var open sync.WaitGroup
	for range wire.MaxLookUps {
		open.Go(func() { r.session.LookUp(ctx, wire.TXT, Attempt{Host: "slow.test"}) })
	}
	r.until("the look-ups", func() (all bool) {
		r.locked(func() { all = len(r.lookedUp) == wire.MaxLookUps })
		return all
	})
	r.equal(r.records(wire.TXT, "db.test"), noRecords)
	r.event("deny db.test limit")
	cancel()
	open.Wait()
	r.equal(r.records(wire.TXT, "db.test"), "[] [replicaSet=a] false")
}
