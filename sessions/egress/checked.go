package egress

import (
	"context"
	"net/http/httptrace"

	"atelier/sessions/event"
)

// A rule allows a name, and the address behind it is checked only when it is dialled, deep inside
// net/http. Until then the journal must not say "allow", so the flow's context carries the news back.

type flowKey struct{}

// flowOf returns the flow that a dial is for, or nil.
func flowOf(ctx context.Context) *flow {
	f, _ := ctx.Value(flowKey{}).(*flow)
	return f
}

// outbound is the context for the flow's own dials and requests. What the gateway fetches on the
// way, such as an index or a new token, must not count as the flow's check.
func (f *flow) outbound() context.Context {
	trace := &httptrace.ClientTrace{GotConn: f.gotConnection}
	return httptrace.WithClientTrace(context.WithValue(f.ctx, flowKey{}, f), trace)
}

// gotConnection is the last step before net/http writes a request. A pause may have begun during the dial.
func (f *flow) gotConnection(got httptrace.GotConnInfo) {
	if err := f.maySend(); err != nil {
		f.cancel(err)
		_ = got.Conn.Close() // net/http would write the request before it saw the cancellation
		return
	}
	// A connection that is used again was checked when it was dialled, and at each change of rules.
	f.markChecked()
}

// markChecked notes that the address has passed.
func (f *flow) markChecked() {
	if f.checked.Swap(true) {
		return
	}
	f.reporting.Lock()
	overdue := f.overdue
	f.reporting.Unlock()
	if overdue {
		f.report(event.StillOpen)
	}
}
