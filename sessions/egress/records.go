package egress

import (
	"context"
	"errors"
	"net"
	"slices"
	"time"

	"atelier/guest/wire"
	"atelier/sessions/egress/rule"
	"atelier/sessions/escape"
	"atelier/sessions/event"
	"atelier/sessions/lazy"
)

// RecordResolver is the part of net.Resolver that finds the records which a cage cannot have made up.
type RecordResolver interface {
	LookupSRV(ctx context.Context, service, protocol, name string) (string, []*net.SRV, error)
	LookupTXT(ctx context.Context, name string) ([]string, error)
}

// serviceName matches _service._tcp.HOST. RFC 6335 bounds a service's name, and so what the cage can choose of a query.
var serviceName = lazy.Regexp(`^_([a-z0-9-]{1,15})\._tcp\.(.+)$`)

// LookUp judges, makes and records a query for the SRV or TXT records of attempt.Host.
func (s *Session) LookUp(ctx context.Context, kind wire.RecordType, attempt Attempt) (records wire.LookUpReply) {
	entered, tooMany := s.beginLookUp()
	if !entered {
		return records
	}
	defer s.endLookUp()
	began := time.Now()
	e := s.describe("dns", attempt)
	e.Method = string(kind)
	name, err := rule.CanonicalHost(attempt.Host)
	switch {
	case err != nil:
		err = refuse(event.BadProtocol, "not a valid name")
	case tooMany:
		err = overLimit(wire.MaxLookUps, "open look-ups")
	default:
		records, err = s.lookUpIfAllowed(ctx, kind, name, &e)
	}
	if refused, ok := errors.AsType[*refusal](err); ok {
		e.Verdict, e.Rule, e.DenyRule = event.Deny, refused.rule, refused.denyRule
	} else if err != nil {
		e.Verdict = event.Failed
		records = wire.LookUpReply{Failed: true}
	}
	if err != nil {
		e.Reason = escape.Clip(err.Error(), maxField)
	}
	e.Millis = time.Since(began).Milliseconds()
	s.gateway.options.Emit(e)
	return records
}

// beginLookUp counts a look-up, which Close then waits for. A session that is closing enters none.
func (s *Session) beginLookUp() (entered, tooMany bool) {
	s.gateway.mu.Lock()
	defer s.gateway.mu.Unlock()
	if s.gateway.sessions[s.id] != s {
		return false, false
	}
	s.lookUps++
	s.serving.Add(1)
	return true, s.lookUps > wire.MaxLookUps
}

func (s *Session) endLookUp() {
	s.gateway.mu.Lock()
	defer s.gateway.mu.Unlock()
	s.lookUps--
	s.serving.Done()
}

// lookUpIfAllowed adds to e what the decision rests on.
func (s *Session) lookUpIfAllowed(ctx context.Context, kind wire.RecordType, name string, e *event.Event) (none wire.LookUpReply, _ error) {
	service, host := "", name
	if parts := serviceName().FindStringSubmatch(name); parts != nil {
		service, host = parts[1], parts[2]
	}
	// apt asks this of every archive, and would follow the answer to a name that its Host header does not have.
	if service == "http" || service == "https" {
		e.Routine = true
		return none, refuse(event.NameMismatch, "HTTP has to go to the name in its URL, so this was not looked up")
	}
	// The wait comes before the check, because rules can change during a pause.
	if err := s.awaitResume(ctx); err != nil {
		return none, err
	}
	decider := s.decideLookUp(name, host)
	if decider == nil {
		e.Routine = s.isRoutineHost(host)
		e.Remedy = &event.Remedy{Rule: rule.ReadOnly(rule.Request{Scheme: rule.HTTPS, Host: host, Port: rule.HTTPS.DefaultPort()}).String()}
		return none, refuse(event.NoRule, "it needs a rule that spells out %s, with no wildcard; the name was not looked up", host)
	}
	if decider.Deny {
		return none, deniedBy(decider)
	}
	if s.policy.Offline {
		return none, offline()
	}
	e.Verdict, e.Rule = event.Allow, decider.text
	records, err := s.findRecords(ctx, kind, name)
	if failure, ok := errors.AsType[*net.DNSError](err); ok && failure.IsNotFound {
		e.Reason = "it has no such record"
		return none, nil
	}
	return records, err
}

// decideLookUp returns an allow rule that spells out the name or its host, or else the deny rule
// that leaves nothing of such a rule. Under a wildcard the cage would choose the name, and could put data in it.
func (s *Session) decideLookUp(name, host string) (decider *entry) {
	s.gateway.mu.Lock()
	defer s.gateway.mu.Unlock()
	entries := slices.Collect(s.entriesLocked)
	for _, allow := range entries {
		if spelled := string(allow.Rule.Host); allow.Deny || spelled != name && spelled != host {
			continue
		}
		barred := slices.IndexFunc(entries, func(e *entry) bool {
			return e.barsAll(host, allow.Rule.Port) || e.barsAll(name, allow.Rule.Port)
		})
		if barred < 0 {
			decider = allow
			break
		}
		decider = entries[barred]
	}
	if decider != nil {
		decider.hits++
	}
	return decider
}

func (s *Session) findRecords(ctx context.Context, kind wire.RecordType, name string) (records wire.LookUpReply, _ error) {
	ctx, cancel := s.networkContext(ctx)
	defer cancel()
	name += "." // so that the host's search domains are not tried
	resolver := s.gateway.options.Records
	if kind == wire.TXT {
		texts, err := resolver.LookupTXT(ctx, name)
		for _, text := range texts {
			records.Texts = append(records.Texts, []byte(text))
		}
		return records, err
	}
	_, services, err := resolver.LookupSRV(ctx, "", "", name)
	for _, service := range services {
		records.Services = append(records.Services, wire.Service(*service))
	}
	return records, err
}
