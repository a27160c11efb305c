package egress

import (
	"context"
	"net/http/httptrace"

	"atelier/sessions/event"
)

// A rule allows a name, and the address behind it is checked only when it is dialled, deep inside
// net/http. Until then the journal must not say "allow", so the flow's context carries the news back.

type flowKey struct{}

func (f *flow) traced(ctx context.Context) context.Context {
	// A connection that is used again was checked when it was dialled, and at each change of rules.
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { f.markChecked() }}
	return httptrace.WithClientTrace(context.WithValue(ctx, flowKey{}, f), trace)
}

// markChecked tells the flow that a dial is for, if any, that its address has passed.
func markChecked(ctx context.Context) {
	if f, ok := ctx.Value(flowKey{}).(*flow); ok {
		f.markChecked()
	}
}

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
