package egress

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"atelier/sessions/egress/rule"
	"atelier/sessions/escape"
	"atelier/sessions/event"
)

const (
	// announceAfter is how long a flow may be open before it is recorded, so that a crash cannot hide it.
	announceAfter = time.Second
	// progressStep is how much of an upload may go out before it is recorded.
	progressStep = 16 << 20
)

// flow is one HTTP request, or one connection that is not read.
type flow struct {
	session *Session
	request rule.Request
	ctx     context.Context
	cancel  context.CancelCauseFunc
	started time.Time
	// eachTime makes the flow a question unless a rule names its whole path.
	eachTime bool
	// push is set for a git push whose commands could be read.
	push *push
	// anyPath is set where a vendor's tool will choose the path. A tool that can write chooses the method too.
	anyPath bool

	listening listening

	sent, received atomic.Int64
	// refusedMidway ended the flow: a WebSocket message was refused, or a change of rules closed the server's address.
	refusedMidway atomic.Pointer[refusal]
	// checked is set once an address has passed its check, which is the last one.
	checked atomic.Bool
	// serverLost is set when the connection to the server failed during the response.
	serverLost atomic.Bool

	// Guarded by the gateway's mutex.
	record    event.Event
	question  *question
	released  chan struct{}
	byRule    bool
	ordinary  bool // the rule for the whole web may allow it
	announced bool

	// reporting orders the flow's events, and guards the rest.
	reporting    sync.Mutex
	announcer    *time.Timer
	overdue      bool // the announcer has fired before the flow was checked
	reportedSent int64
	ended        bool
}

func (c *client) newFlow(ctx context.Context, q rule.Request) *flow {
	return c.session.newFlow(ctx, q, c.described)
}

func (s *Session) newFlow(ctx context.Context, q rule.Request, described event.Event) *flow {
	f := &flow{session: s, request: q, started: time.Now(), record: described}
	f.ctx, f.cancel = context.WithCancelCause(ctx)
	f.record.Protocol = string(q.Scheme)
	f.record.Method = escape.Clip(q.Method, maxField)
	f.record.Path = q.Path
	if q.Query != "" {
		f.record.Path += "?" + q.Query
	}
	if q.Upgrade {
		f.record.Args = event.OpensWebSocket
	} else if q.Body && (q.Method == http.MethodGet || q.Method == http.MethodHead) {
		f.record.Args = event.SendsBody
	}
	f.record.Path = clipPath(s.masks().text(f.record.Path))
	return f
}

// clipPath gives the size of a path that it cuts, since whoever allows the request cannot see the rest.
func clipPath(path string) string {
	if len(path) <= maxField {
		return path
	}
	return fmt.Sprintf("%s (%d bytes)", escape.Clip(path, maxField), len(path))
}

// admit returns nil once the flow may go out. It may wait for a person to answer.
// implicitRule, if set, allows the flow without a rule of the user's, and is recorded as its rule.
func (f *flow) admit(implicitRule string) error {
	if err := f.decide(implicitRule); err != nil {
		return err
	}
	f.announceSoon()
	return nil
}

// decide is admit for a flow that has more checks ahead, and must not yet be recorded as allowed.
func (f *flow) decide(implicitRule string) error {
	waits, err := f.judge(implicitRule)
	// The flow is listed by now, so a pause that begins after this check cuts it.
	if reason := f.session.gateway.options.Paused(f.session.id); reason != nil {
		return refuse(event.Paused, "%v", reason)
	}
	if waits {
		err = f.await()
	}
	if err != nil {
		return err
	}
	return f.maySend()
}

func (f *flow) announceSoon() {
	f.reporting.Lock()
	defer f.reporting.Unlock()
	f.announcer = time.AfterFunc(announceAfter, func() { f.report(event.StillOpen) })
}

func (f *flow) judge(implicitRule string) (waits bool, err error) {
	s := f.session
	g := f.session.gateway
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.flows) >= MaxFlows {
		return false, overLimit(MaxFlows, "open requests")
	}
	g.flows[f] = struct{}{}
	switch decider := f.decideLocked(); {
	case decider != nil && decider.Deny:
		decider.hits++
		f.record.Routine = f.record.Routine || s.isRoutineToReplacedVendor(f.request)
		return false, deniedBy(decider)
	case implicitRule != "":
		s.implicitHits[implicitRule]++
		f.record.Verdict, f.record.Rule = event.Allow, implicitRule
	case decider != nil:
		f.allowLocked(decider)
	case s.isRoutine(f.request):
		f.record.Routine = true
		return false, noRule()
	case f.takeLateOnceLocked():
	case !g.attended && !s.policy.Patient || s.policy.Offline:
		return false, noRule()
	default:
		err := g.askLocked(f)
		return err == nil, err
	}
	return false, nil
}

func (f *flow) allowLocked(decider *entry) {
	decider.hits++
	f.byRule = true
	f.record.Verdict = event.Allow
	f.record.Rule = decider.text
}

func (f *flow) edit(change func(*event.Event)) {
	f.session.gateway.mu.Lock()
	defer f.session.gateway.mu.Unlock()
	change(&f.record)
}

// snapshot returns the flow's record as it is so far.
func (f *flow) snapshot() event.Event {
	f.session.gateway.mu.Lock()
	defer f.session.gateway.mu.Unlock()
	return f.record
}

// markAnnounced adds the flow to what Flows shows, and returns its record.
func (f *flow) markAnnounced() event.Event {
	f.session.gateway.mu.Lock()
	defer f.session.gateway.mu.Unlock()
	f.announced = true
	return f.record
}

// unlist takes the flow out of the gateway. shown says that Flows or Questions has had it.
func (f *flow) unlist() (record event.Event, shown bool) {
	g := f.session.gateway
	g.mu.Lock()
	defer g.mu.Unlock()
	f.question.dropLocked(f)
	delete(g.flows, f)
	return f.record, f.announced || f.released != nil
}

// report records a flow that goes on. Across all its events, each byte is counted once.
func (f *flow) report(action string) {
	f.reporting.Lock()
	defer f.reporting.Unlock()
	if f.ended {
		return
	}
	if !f.checked.Load() {
		f.overdue = true
		return
	}
	e := f.markAnnounced()
	e.Action = action
	if action == event.Progress {
		e.Sent = f.sent.Load() - f.reportedSent
		f.reportedSent += e.Sent
	}
	f.session.gateway.options.Emit(e)
	f.session.gateway.options.Changed()
}

// cause returns the refusal that cut the flow, if one did, and otherwise err.
func (f *flow) cause(err error) error {
	if cut, ok := errors.AsType[*refusal](context.Cause(f.ctx)); ok {
		return cut
	}
	if refused := f.refusedMidway.Load(); refused != nil {
		return refused
	}
	return err
}

// end records how the flow went.
func (f *flow) end(err error) {
	err = f.cause(err)
	f.cancel(nil)
	g := f.session.gateway
	f.reporting.Lock()
	defer f.reporting.Unlock()
	f.ended = true
	if f.announcer != nil {
		f.announcer.Stop()
	}
	e, shown := f.unlist()
	e.Sent = f.sent.Load() - f.reportedSent
	e.Received = f.received.Load()
	e.Millis = time.Since(f.started).Milliseconds()
	if refused, ok := errors.AsType[*refusal](err); ok {
		e.Verdict = event.Deny
		e.Rule = refused.rule
		e.By = refused.by
		e.DenyRule = refused.denyRule
	} else if err != nil && e.Verdict == event.Allow && !f.checked.Load() && !errors.Is(err, errMidway) {
		e.Verdict = event.Failed
	}
	if err != nil {
		e.Reason = escape.Clip(f.session.masks().text(err.Error()), maxField)
	}
	g.options.Emit(e)
	if shown {
		g.options.Changed()
	}
}

// Flows describes what has been open for more than a moment, oldest first.
func (g *Gateway) Flows() (open []event.Event) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for f := range g.flows {
		if f.announced {
			e := f.record
			e.Time = f.started
			e.Sent = f.sent.Load()
			e.Received = f.received.Load()
			open = append(open, e)
		}
	}
	slices.SortFunc(open, func(a, b event.Event) int { return cmp.Compare(a.Time.UnixNano(), b.Time.UnixNano()) })
	return open
}

func (f *flow) countSent(n int) {
	if total := f.sent.Add(int64(n)); total/progressStep > (total-int64(n))/progressStep {
		f.report(event.Progress)
	}
}
