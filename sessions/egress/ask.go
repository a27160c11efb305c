package egress

import (
	"errors"
	"fmt"
	"reflect"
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
	// left is shown while none waits: the last flow of a patient session whose program gave up.
	left *flow
}

func (q *question) shown() *flow {
	if len(q.waiting) == 0 {
		return q.left
	}
	return q.waiting[0]
}

// lateOnce is the user's yes to a request whose program had given up.
type lateOnce struct {
	asked   *flow
	by      string
	expires time.Time
}

// repeatsLocked reports whether f asks for just what an earlier flow did.
func (f *flow) repeatsLocked(earlier *flow) bool {
	return !f.eachTime && !earlier.eachTime && f.anyPath == earlier.anyPath && f.record.Action == earlier.record.Action &&
		f.record.Args == earlier.record.Args && reflect.DeepEqual(f.request, earlier.request)
}

// takeLateOnceLocked allows a flow that a late answer covers, and uses that answer up.
func (f *flow) takeLateOnceLocked() bool {
	s := f.session
	s.lateOnce = slices.DeleteFunc(s.lateOnce, func(once lateOnce) bool { return time.Now().After(once.expires) })
	at := slices.IndexFunc(s.lateOnce, func(once lateOnce) bool { return f.repeatsLocked(once.asked) })
	if at < 0 {
		return false
	}
	f.allowOnceLocked(s.lateOnce[at].by)
	s.lateOnce = slices.Delete(s.lateOnce, at, at+1)
	return true
}

func (f *flow) allowOnceLocked(by string) {
	f.record.Verdict, f.record.Rule, f.record.By, f.record.Remedy = event.Allow, event.AllowedOnce, by, nil
}

// dropLeftLocked removes the questions for which nothing waits, and whose last request is settled.
func (g *Gateway) dropLeftLocked(settled func(*flow) bool) {
	g.questions = slices.DeleteFunc(g.questions, func(q *question) bool { return len(q.waiting) == 0 && settled(q.left) })
}

// ErrAnswered reports a question that is no longer waiting.
var ErrAnswered = errors.New("that request is no longer waiting")

func unanswered(reason string) *refusal {
	return &refusal{rule: event.Unanswered, reason: "no rule allows it, and " + reason, allowable: true}
}

// SetAttended says whether anybody who can decide is attached. With nobody, only a patient session's questions wait.
func (g *Gateway) SetAttended(attended bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.attended = attended
	if attended {
		return
	}
	for _, q := range g.questions {
		for _, f := range q.waiting {
			if !f.session.policy.Patient {
				f.cancel(unanswered("the user left without answering"))
			}
		}
	}
}

// askLocked makes a flow wait behind the question for its destination, which it may have to add.
func (g *Gateway) askLocked(f *flow) error {
	var same *question
	var ofSession, left, ofAll int
	for _, q := range g.questions {
		shown := q.shown()
		ofAll += min(len(q.waiting), 1)
		if shown.session != f.session {
			continue
		}
		if len(q.waiting) == 0 {
			left++
		} else {
			ofSession++
		}
		if shown.record.Target == f.record.Target && shown.record.Protocol == f.record.Protocol {
			same = q
		}
	}
	switch {
	case same != nil && len(same.waiting) >= MaxWaitingPerQuestion:
		return unanswered(fmt.Sprintf("the limit of %d requests is already waiting for this answer", MaxWaitingPerQuestion))
	case same == nil && left >= MaxLeftQuestions:
		refused := noRule()
		refused.reason += fmt.Sprintf(", and this session has left %d questions unanswered, which is the limit", MaxLeftQuestions)
		return refused
	case (same == nil || len(same.waiting) == 0) && (ofSession >= MaxSessionQuestions || ofAll >= MaxQuestions):
		// The tripwire for scans ignores Unanswered, and has to see a scan even while somebody is attached.
		refused := noRule()
		refused.reason += fmt.Sprintf(", and too many questions are waiting (the limit is %d a session, %d in all)", MaxSessionQuestions, MaxQuestions)
		return refused
	case same == nil:
		g.lastID++
		same = &question{gateway: g, id: g.lastID}
		g.questions = append(g.questions, same)
	case len(same.waiting) == 0 && !f.repeatsLocked(same.left): // a program that tries again keeps its question
		g.lastID++
		same.id = g.lastID
	}
	same.waiting, same.left = append(same.waiting, f), nil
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
	timeout := time.After(g.askTimeout)
	if f.session.policy.Patient {
		timeout = nil
	}
	select {
	case <-f.released:
		g.options.Changed()
		if f.snapshot().Verdict == event.Ask {
			return f.cause(errRegistryOpened)
		}
		return f.cause(nil)
	case <-f.ctx.Done():
		if f.session.policy.Patient && f.interruption() == nil {
			f.leaveQuestion()
		}
		return unanswered("the program gave up before the user answered")
	case <-timeout:
		return unanswered(fmt.Sprintf("the user did not answer within %.0f s", g.askTimeout.Seconds()))
	}
}

// leaveQuestion keeps the question of a flow whose program has gone, unless others wait for it.
// What is asked each time, such as a push, can only be answered while it is there.
func (f *flow) leaveQuestion() {
	g := f.session.gateway
	g.mu.Lock()
	defer g.mu.Unlock()
	if q := f.question; q != nil && len(q.waiting) == 1 && !f.eachTime && g.sessions[f.session.id] == f.session {
		q.waiting, q.left, f.question = nil, f, nil
	}
}

// releaseLocked allows a waiting flow: by the rule decider or, if that is nil, this once.
func (q *question) releaseLocked(f *flow, decider *entry, by string) {
	q.dropLocked(f)
	f.allowOnceLocked(by)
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
		shown := q.shown()
		listed := control.Question{
			ID: q.id, Attempt: shown.record, Asked: shown.started, Behind: max(len(q.waiting)-1, 0), EachTime: shown.eachTime, GaveUp: len(q.waiting) == 0,
		}
		if !shown.session.policy.Patient {
			listed.Expires = shown.started.Add(g.askTimeout)
		}
		questions = append(questions, listed)
	}
	return questions
}

// Answer releases the one request that a question shows, or refuses all that wait behind it too.
// Where the program has given up, a release is for its next try. It stores no rule: adding one answers a question by itself.
func (g *Gateway) Answer(id uint64, release bool, by string) (event.Event, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	index := slices.IndexFunc(g.questions, func(q *question) bool { return q.id == id })
	if index < 0 {
		return event.Event{}, ErrAnswered
	}
	q := g.questions[index]
	shown := q.shown()
	if len(q.waiting) == 0 {
		g.questions = slices.Delete(g.questions, index, index+1)
		if release {
			shown.session.lateOnce = append(shown.session.lateOnce, lateOnce{shown, by, time.Now().Add(g.lateOnceTime)})
		}
		return shown.record, nil
	}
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
