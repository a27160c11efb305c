package intent

import (
	"cmp"
	"crypto/sha256"
	"slices"
	"strings"
	"time"

	"atelier/sessions/event"
	"atelier/sessions/intent/protocol"
)

const (
	// maxThreads bounds the conversations that are remembered. The one that was quiet longest goes.
	maxThreads = 128
	// maxPrompts bounds those of a request that are looked at, and maxSearched the bytes in which a subagent's task is looked for.
	maxPrompts, maxSearched = 16, 2 * maxLooked
)

// turn is one request to the agent, as it was recorded.
type turn struct {
	seq   uint64
	text  string
	typed bool
}

// thread is the exchanges that follow from one prompt: the user's, or one for a subagent.
type thread struct {
	prompt [sha256.Size]byte
	// turn is nil until the thread proves to be one, by a tool call. Agents also ask for titles and summaries.
	turn *turn
	// claimed is that turn's text.
	claimed string
	// parent is the seq of the call that started a subagent's thread. guess says that another could have.
	parent uint64
	guess  bool

	hasCalled bool
	asked     time.Time
}

// place returns the thread of a request, and ends the calls that the request shows to be over.
func (x *exchange) place(request protocol.Request) *thread {
	s := x.s
	t := s.continued(request)
	if t != nil {
		s.endCalls(request.Results, func(c *call) bool { return c.thread == t })
	}
	if len(request.Prompts) > 0 {
		request.Prompts = request.Prompts[:min(len(request.Prompts), maxPrompts)]
		t = x.begin(request, t)
	}
	t = cmp.Or(t, &thread{turn: s.currentTurn()})
	t.asked = time.Now()
	if request.OffersTools || len(request.Results) > 0 {
		s.threads = slices.DeleteFunc(s.threads, func(other *thread) bool { return other == t })
		s.threads = append(s.threads[max(len(s.threads)+1-maxThreads, 0):], t)
	}
	return t
}

// continued returns the thread that a request goes on with, or nil.
func (s *Session) continued(request protocol.Request) *thread {
	if t := s.threadOf(request.Results); t != nil {
		return t
	}
	if len(request.Results) == 0 && len(request.Prompts) > 0 {
		return nil
	}
	return s.threadWith(request.EarlierPrompt())
}

func (s *Session) threadWith(prompt string) *thread {
	hash := sha256.Sum256([]byte(prompt))
	for _, t := range slices.Backward(s.threads) {
		if t.prompt == hash {
			return t
		}
	}
	return nil
}

// begin returns the thread for a request that ends in a prompt, and may follow on from another.
func (x *exchange) begin(request protocol.Request, follows *thread) *thread {
	s, prompt := x.s, request.Prompts[0]
	// An agent adds text of its own to results, even a file's. That is a new request only if somebody has stepped in.
	typed, mayBeNew := true, true
	if follows != nil && !request.Interrupted {
		typed, mayBeNew = s.typed.since(follows.asked) // one word may have answered a menu
	}
	t := &thread{prompt: sha256.Sum256([]byte(prompt)), claimed: x.text(firstLine(prompt))}
	if request.OffersTools && typed {
		if line := s.typed.take(request.Prompts); line != "" {
			s.endCalls(nil, func(c *call) bool { return c.thread.parent == 0 }) // the user may have interrupted them
			t.turn = x.beginTurn(x.text(line), true)
			return t
		}
	}
	if follows != nil && (follows.parent != 0 || !mayBeNew) {
		return follows
	}
	if parent, guess := s.delegator(x.run, request.Prompts); parent != nil {
		t.turn, t.parent, t.guess = parent.turn, parent.seq, guess
		return t
	}
	if retried := s.threadWith(prompt); retried != nil && !retried.hasCalled {
		return retried
	}
	return t
}

func (x *exchange) beginTurn(text string, typed bool) *turn {
	e := event.Event{Kind: event.Turn, Session: x.s.id, Action: event.Claimed, Text: text}
	if typed {
		e.Action = event.Typed
	}
	begun := &turn{text: text, typed: typed}
	if e = x.s.record(e); !e.Flood {
		begun.seq = e.Seq
	}
	x.s.mu.Lock()
	defer x.s.mu.Unlock()
	x.s.turn = begun
	return begun
}

func (s *Session) currentTurn() *turn {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.turn
}

// threadOf returns the thread of the calls that have these results, or nil.
func (s *Session) threadOf(results []protocol.Result) *thread {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range slices.Backward(s.calls) {
		if c.id != "" && slices.ContainsFunc(results, func(r protocol.Result) bool { return r.ID == c.id }) {
			return c.thread
		}
	}
	return nil
}

// delegator returns the call that has started a subagent with one of these prompts, or that has run it as a command.
func (s *Session) delegator(run uint64, prompts []string) (_ *call, guess bool) {
	var searched string
	for _, prompt := range prompts {
		searched += prompt[:min(len(prompt), maxSearched-len(searched))]
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var best bestMatch
	for _, c := range s.calls {
		for _, task := range c.tasks {
			if c.endedWithin(time.Minute) && strings.Contains(searched, task) {
				best.offer(c, len(task))
			}
		}
		// Claude Code searches the web by a request of its own, which ends in the query.
		for _, query := range c.searches {
			if c.ended.IsZero() && strings.HasSuffix(searched, "query: "+query) {
				best.offer(c, len(query))
			}
		}
	}
	if best.call != nil {
		return best.call, best.tied
	}
	if p := s.processes.get(run); p.call != nil && !p.guess {
		return p.call, false
	}
	return nil, false
}
