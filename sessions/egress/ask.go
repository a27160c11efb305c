package egress

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"atelier/sessions/control"
	"atelier/sessions/event"
)

// question is the flows of one session that wait for an answer about one destination. The user sees the first.
// Questions keep their order: at the limit a new one is refused, and replaces none.
type question struct {
	gateway *Gateway
	// id changes with the flow that is shown, so an answer cannot reach one that nobody saw.
	id      uint64
	waiting []*flow
}

// ErrAnswered reports a question that is no longer waiting.
var ErrAnswered = errors.New("that request is no longer waiting")

func unanswered(reason string) *refusal {
	return &refusal{rule: event.Unanswered, reason: "no rule allows it, and " + reason, allowable: true}
}

// SetAttended says whether anybody who can decide is attached. With nobody, no question waits.
func (g *Gateway) SetAttended(attended bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.attended = attended
	if attended {
		return
	}
	for _, q := range g.questions {
		for _, f := range q.waiting {
			f.cancel(unanswered("the user left without answering"))
		}
	}
}

// askLocked makes a flow wait behind the question for its destination, which it may have to add.
func (g *Gateway) askLocked(f *flow) error {
	var same *question
	ofSession := 0
	for _, q := range g.questions {
		shown := q.waiting[0]
		if shown.session != f.session {
			continue
		}
		ofSession++
		if shown.record.Target == f.record.Target && shown.record.Protocol == f.record.Protocol {
			same = q
		}
	}
	switch {
	case same != nil && len(same.waiting) >= MaxWaitingPerQuestion:
		return unanswered(fmt.Sprintf("the limit of %d requests is already waiting for this answer", MaxWaitingPerQuestion))
	case same == nil && (ofSession >= MaxSessionQuestions || len(g.questions) >= MaxQuestions):
		// The tripwire for scans ignores Unanswered, and has to see a scan even while somebody is attached.
		refused := noRule()
		refused.reason += fmt.Sprintf(", and too many questions are waiting (the limit is %d a session, %d in all)", MaxSessionQuestions, MaxQuestions)
		return refused
	case same == nil:
		g.lastID++
		same = &question{gateway: g, id: g.lastID}
		g.questions = append(g.questions, same)
	}
	same.waiting = append(same.waiting, f)
	f.question = same
	f.released = make(chan struct{})
	f.record.Verdict, f.record.Rule = event.Ask, event.NoRule
	return nil
}

func (f *flow) await() error {
	g := f.session.gateway
	asked := f.snapshot()
	asked.Verdict = event.Ask
	asked.Rule = event.NoRule
	asked.By = "" // the answer may be here already
	g.options.Emit(asked)
	g.options.Changed()
	select {
	case <-f.released:
		g.options.Changed()
		if f.snapshot().Verdict == event.Ask {
			return f.cause(errRegistryOpened)
		}
		return f.cause(nil)
	case <-f.ctx.Done():
		return unanswered("the program gave up before the user answered")
	case <-time.After(g.askTimeout):
		return unanswered(fmt.Sprintf("the user did not answer within %.0f s", g.askTimeout.Seconds()))
	}
}

// releaseLocked allows a waiting flow: by the rule decider or, if that is nil, this once.
func (q *question) releaseLocked(f *flow, decider *entry, by string) {
	q.dropLocked(f)
	f.record.Verdict = event.Allow
	f.record.Rule = event.AllowedOnce
	f.record.By = by
	f.record.Remedy = nil
	if decider != nil {
		f.allowLocked(decider)
	}
	close(f.released)
}

func (q *question) dropLocked(f *flow) {
	if q == nil {
		return
	}
	g := q.gateway
	if q.waiting[0] == f {
		g.lastID++
		q.id = g.lastID
	}
	q.waiting = slices.DeleteFunc(q.waiting, func(other *flow) bool { return other == f })
	f.question = nil
	if len(q.waiting) == 0 {
		g.questions = slices.DeleteFunc(g.questions, func(other *question) bool { return other == q })
	}
}

// NewQuestionID returns a number that none of the gateway's questions has, or will have.
func (g *Gateway) NewQuestionID() uint64 {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.lastID++
	return g.lastID
}

// Questions lists what is waiting, oldest first.
func (g *Gateway) Questions() (questions []control.Question) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, q := range g.questions {
		shown := q.waiting[0]
		questions = append(questions, control.Question{
			ID: q.id, Attempt: shown.record, Expires: shown.started.Add(g.askTimeout), Behind: len(q.waiting) - 1, EachTime: shown.eachTime,
		})
	}
	return questions
}

// Answer releases the one request that a question shows, or refuses all that wait behind it too.
// It stores no rule: adding one answers a question by itself.
func (g *Gateway) Answer(id uint64, release bool, by string) (event.Event, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	index := slices.IndexFunc(g.questions, func(q *question) bool { return q.id == id })
	if index < 0 {
		return event.Event{}, ErrAnswered
	}
	q := g.questions[index]
	shown := q.waiting[0]
	if release {
		q.releaseLocked(shown, nil, by)
		return shown.record, nil
	}
	for _, f := range slices.Clone(q.waiting) {
		q.dropLocked(f)
		f.cancel(&refusal{rule: event.Refused, reason: "the user said no", by: by, remedy: doNotRetry})
	}
	return shown.record, nil
}
