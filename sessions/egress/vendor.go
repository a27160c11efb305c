package egress

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"atelier/sessions/control"
	"atelier/sessions/egress/model"
	"atelier/sessions/egress/rule"
	"atelier/sessions/escape"
	"atelier/sessions/event"
)

// A model's vendor fetches what a request tells it to, so each such address is judged as if the
// cage had asked for it. Nothing goes to the vendor until all have passed.

// anyAddress is the request that is judged for a tool that may fetch any address.
var anyAddress = rule.Request{Scheme: rule.HTTPS, Host: event.AnyAddress, Port: 443, Method: http.MethodGet, Path: "/"}

// checkModelRequest reads and judges a request to a model's host, and leaves r with what is to be sent.
func (f *flow) checkModelRequest(w http.ResponseWriter, r *http.Request, memory *model.Reservation) error {
	if err := f.judgeHeaders(r.Header); err != nil {
		return err
	}
	// A body that stalls would keep its part of the memory that all sessions have for such requests.
	response := http.NewResponseController(w)
	if f.request.Body {
		if err := response.SetReadDeadline(time.Now().Add(f.session.gateway.bodyTimeout)); err != nil {
			return err
		}
	}
	sent, err := f.takeJSON(r, memory)
	if err != nil {
		return unreadable(err)
	}
	if f.request.Body {
		_ = response.SetReadDeadline(time.Time{}) // setting one has just worked, so clearing it does too
	}
	if sent == nil {
		return nil
	}
	content, err := memory.Unpack(sent, r.Header)
	if err != nil {
		return unreadable(err)
	}
	judged, err := f.judgeModelRequest(content)
	if err != nil {
		return err
	}
	f.listen(content)
	if f.listening.active() {
		r.Header.Set("Accept-Encoding", "identity") // the response has to be one that can be read
	}
	// Servers disagree on what deflate is, so such a body is sent uncompressed.
	if !bytes.Equal(judged, content) || strings.EqualFold(r.Header.Get("Content-Encoding"), "deflate") {
		sent = judged
		r.Header.Del("Content-Encoding")
	}
	r.Body = judgedBody{bytes.NewReader(sent), sent}
	r.ContentLength = int64(len(sent))
	r.TransferEncoding = nil
	r.Trailer = nil
	return nil
}

func (f *flow) judgeHeaders(header http.Header) error {
	contacts, err := model.ReadHeaders(header)
	if err != nil && !f.session.passes(anyAddress) {
		refused := unreadable(err)
		refused.remedy = "Send it without that header."
		return refused
	}
	for _, contact := range contacts {
		if err := f.judgeContact(contact); err != nil {
			return err
		}
	}
	return nil
}

// takeJSON returns the body as it was sent, or nil if that may go on unread.
func (f *flow) takeJSON(r *http.Request, memory *model.Reservation) ([]byte, error) {
	q := f.request
	if !q.Body && !q.Upgrade && q.Method != http.MethodPost {
		return nil, nil
	}
	signed := f.session.signerFor(q) != nil
	if !signed && !model.Serves(q.Path) && (!q.Body || !mayBeJSON(r)) {
		return nil, nil
	}
	err := model.CheckHead(q.Query, r.Header)
	// Another protocol, such as gRPC, could ask for no more than the user has allowed.
	if err != nil && !signed && f.session.passes(anyAddress) {
		return nil, nil
	}
	if err != nil || !q.Body {
		return nil, err
	}
	return memory.ReadAll(r.Body, r.ContentLength)
}

// mayBeJSON looks at the start of a body, and leaves it to be read again.
func mayBeJSON(r *http.Request) bool {
	buffered := bufio.NewReaderSize(r.Body, model.SniffSize)
	r.Body = body{buffered, r.Body}
	return model.MayBeJSON(r.Header, buffered)
}

// judgeModelRequest returns what may be sent for a request's JSON. It may wait for a person to answer.
func (f *flow) judgeModelRequest(content []byte) ([]byte, error) {
	asks, err := model.Read(f.request.Path, content)
	if err != nil {
		return nil, unreadable(err)
	}
	if f.session.signerFor(f.request) != nil {
		buckets, err := asks.Buckets()
		if err != nil {
			return nil, unreadable(err)
		}
		asks.Contacts = append(buckets, asks.Contacts...)
	}
	for _, contact := range asks.Contacts {
		if err := f.judgeContact(contact); err != nil {
			return nil, err
		}
	}
	if asks.Unbounded != "" {
		purpose := fmt.Sprintf("reach any address, through %s", asks.Unbounded)
		if err := f.judgeContact(model.Contact{Request: anyAddress, Purpose: purpose}); err != nil {
			return nil, err
		}
	}
	if asks.Searches {
		f.edit(func(e *event.Event) { e.Action = event.WebSearch })
	}
	if asks.OpensPages() && !f.session.passes(anyAddress) {
		return asks.SearchOnly(content), nil
	}
	return content, nil
}

func (s *Session) passes(q rule.Request) bool {
	s.gateway.mu.Lock()
	defer s.gateway.mu.Unlock()
	decider := s.decideLocked(q)
	return decider != nil && !decider.Deny
}

// judgeContact judges and records a request that the vendor would make, as a flow that dials nothing.
func (f *flow) judgeContact(contact model.Contact) error {
	s := f.session
	described := f.snapshot()
	c := s.newFlow(f.ctx, contact.Request, event.Event{
		Kind: event.Egress, Session: s.id, Action: event.ByVendor, Target: rule.Authority(contact.Host, contact.Port),
		Exe: described.Exe, PID: described.PID, Run: described.Run, Command: described.Command,
	})
	c.anyPath = contact.AnyPath
	c.record.Args = escape.Clip("have "+f.request.Host+" "+contact.Purpose, maxField)
	err := c.cause(c.admitContact(contact))
	attempt := c.snapshot()
	c.end(err)
	refused, ok := errors.AsType[*refusal](err)
	if !ok {
		return err
	}
	outcome := event.Event{Verdict: event.Deny, Rule: refused.rule, DenyRule: refused.denyRule}
	if contact.Host == event.AnyAddress && outcome.Code() == event.Refused {
		s.vendor.refusedAny.Store(refused)
	}
	if !outcome.DenyRule && control.Allowable(outcome) {
		f.edit(func(e *event.Event) { e.Remedy = attempt.Remedy })
	}
	return refusalFor(contact, attempt, refused)
}

// refusalFor turns the refusal of a vendor's request into that of the cage's, with the same remedy.
func refusalFor(contact model.Contact, attempt event.Event, refused *refusal) *refusal {
	path, _, _ := strings.Cut(attempt.Path, "?")
	wanted := fmt.Sprintf("%s %s://%s%s", attempt.Method, attempt.Protocol, attempt.Target, path)
	if contact.Host == event.AnyAddress {
		wanted = contact.Purpose
	}
	remedy := refused.remedy
	if refused.allowable {
		remedy = howToAllow(attempt, false)
	}
	return &refusal{
		rule: event.VendorRefused, by: refused.by, status: refused.status, remedy: remedy,
		reason: fmt.Sprintf("it would have the vendor %s: %s", wanted, refused.reason),
	}
}

func (f *flow) admitContact(contact model.Contact) error {
	s := f.session
	if refused := s.checkCredentials(f.request, nil); refused != nil {
		return refused
	}
	if f.request.Body && len(s.secretsFor(f.request)) > 0 {
		return refuse(event.SecretMisuse, "a secret is bound to this host, and the vendor would send it a credential of the cage's choice")
	}
	if refused := s.vendor.refusedAny.Load(); refused != nil && contact.Host == event.AnyAddress && !s.passes(anyAddress) {
		return refused
	}
	if contact.AnyPath {
		if err := s.forbidsAnyPart(contact.Request); err != nil {
			return err
		}
	}
	f.noteRemedy(&http.Request{}, "")
	f.edit(func(e *event.Event) {
		switch {
		case e.Remedy == nil:
		case contact.Host == event.AnyAddress:
			e.Remedy.Rule = event.AnyAddress // a rule that looked read-only would allow as much
		case contact.AnyPath && contact.Body:
			e.Remedy.Rule = rule.Destination(contact.Request).String()
			e.Remedy.Registry = ""
		case contact.AnyPath:
			e.Remedy.Rule = rule.ReadOnly(contact.Request).String()
			e.Remedy.Registry = ""
		default:
			e.Remedy.Registry = "" // --registry covers only what the gateway fetches itself
		}
	})
	return f.decide("")
}

// forbidsAnyPart is forbids for a request whose path, and perhaps subdomain, the model will choose.
func (s *Session) forbidsAnyPart(q rule.Request) error {
	s.gateway.mu.Lock()
	defer s.gateway.mu.Unlock()
	for e := range s.entriesLocked {
		if e.Deny && (e.Rule.Host.Matches(q.Host) || rule.Pattern(q.Host).Matches(string(e.Rule.Host))) {
			return deniedBy(e)
		}
	}
	return nil
}

// unreadable refuses a request to a model that cannot be judged.
func unreadable(err error) *refusal {
	switch {
	case errors.Is(err, model.ErrTooLarge):
		return &refusal{rule: event.OverLimit, reason: err.Error(), remedy: "Send less in one request.", status: http.StatusRequestEntityTooLarge}
	case errors.Is(err, os.ErrDeadlineExceeded):
		return &refusal{rule: event.OverLimit, reason: "the body of a request to a model did not arrive in time", remedy: "Send all of it at once.", status: http.StatusRequestTimeout}
	case errors.Is(err, model.ErrBusy):
		return &refusal{rule: event.OverLimit, reason: err.Error(), remedy: "Try again with fewer at a time.", status: http.StatusTooManyRequests}
	}
	return &refusal{
		rule: event.Unreadable, reason: "a request to a model has to be read, and " + err.Error(),
		remedy: "Send one JSON object, in UTF-8, with Content-Type: application/json.",
	}
}
