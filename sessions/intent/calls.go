package intent

import (
	"slices"
	"time"

	"atelier/sessions/intent/protocol"
)

const (
	// maxCalls bounds the calls that events are held against. Processes keep their tie to an older one.
	maxCalls = 256
	// lateReport is how long after a call's end its effects may still be heard of. The guest
	// reports commands once a second, and files are read in batches.
	lateReport = 5 * time.Second
	// justEnded is how long after its end a call is still worth a guess.
	justEnded = 2 * time.Second
)

// call is a tool call that has been recorded.
type call struct {
	seq               uint64
	id, name, summary string
	turn              *turn
	thread            *thread
	// agent is the run of the process that asked the model.
	agent uint64
	signs

	// ended is when the agent told the model of its result, and active when one of its processes last did something.
	ended, active time.Time
	// started counts the commands that were matched to it. confusable says that they could have been another call's.
	started    int
	confusable bool
	// changed lists the files that have been tied to it by their names.
	changed []string
}

// endedWithin is true too of a call that has not ended.
func (c *call) endedWithin(d time.Duration) bool { return c.ended.IsZero() || time.Since(c.ended) < d }

// isRecent reports whether what happens now could be its work.
func (c *call) isRecent() bool { return c.endedWithin(lateReport) || time.Since(c.active) < lateReport }

func (s *Session) addCall(c *call) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.processes.markAgent(c.agent)
	if len(s.calls) >= maxCalls {
		// A subagent's call stays open while hundreds of others come and go.
		oldest := max(slices.IndexFunc(s.calls, func(c *call) bool { return !c.ended.IsZero() }), 0)
		s.calls[oldest].signs = signs{}
		s.calls = slices.Delete(s.calls, oldest, oldest+1)
	}
	s.calls = append(s.calls, c)
}

func (s *Session) endCalls(results []protocol.Result, isOver func(*call) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.calls {
		if !c.ended.IsZero() || !isOver(c) {
			continue
		}
		c.ended = time.Now()
		if !c.isShell && slices.Contains(results, protocol.Result{ID: c.id, Failed: true}) {
			c.writes = nil
		}
	}
}

// bestMatch finds the call with the highest score above 0. Of equals it keeps the first, and is then tied.
type bestMatch struct {
	call  *call
	score int
	tied  bool
}

func (b *bestMatch) offer(c *call, score int) {
	switch {
	case score > b.score:
		*b = bestMatch{call: c, score: score}
	case score > 0 && score == b.score && c != b.call:
		b.tied = true
	}
}

// latestLocked returns the newest call that could have done something and is not over, or else one that just was.
func (s *Session) latestLocked(could func(*call) bool) *call {
	for _, limit := range []time.Duration{0, justEnded} {
		for _, c := range slices.Backward(s.calls) {
			if c.endedWithin(limit) && could(c) {
				return c
			}
		}
	}
	return nil
}
