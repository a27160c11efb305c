package intent

import (
	"net"
	"path"
	"slices"
	"strings"
	"time"

	"atelier/guest/spec"
	"atelier/sessions/control"
	"atelier/sessions/event"
	"atelier/sessions/intent/protocol"
	"atelier/sessions/journal/explain"
	"atelier/sessions/lazy"
)

// Tie returns an effect with its Turn and, if one is found, its Cause. It never waits for the journal.
func (s *Session) Tie(e event.Event) event.Event {
	s.mu.Lock()
	defer s.mu.Unlock()
	e, found := s.tieLocked(e)
	switch {
	case found.call == nil || found.guess:
	case e.Kind == event.Change:
		if !slices.Contains(found.call.changed, e.Target) && len(found.call.changed) < maxValues {
			found.call.changed = append(found.call.changed, e.Target)
		}
	default:
		found.call.active = time.Now()
	}
	return e
}

// Story says what led to an attempt that is not in the journal yet.
func (s *Session) Story(attempt event.Event) []control.Paragraph {
	s.mu.Lock()
	defer s.mu.Unlock()
	attempt, found := s.tieLocked(attempt)
	var story explain.Story
	if c := found.call; c != nil {
		story.Call = event.Event{Seq: c.seq, Call: c.name, Text: c.summary, Cause: c.thread.parent}
		story.Request = control.Request{Text: c.turn.text, Typed: c.turn.typed}
	}
	return story.Of(attempt)
}

func (s *Session) tieLocked(e event.Event) (event.Event, tie) {
	if s.turn == nil {
		return e, tie{}
	}
	var found tie
	switch p := s.processes.get(e.Run); {
	case e.Action == event.Lost:
	case e.Kind == event.Change:
		found = s.writerLocked(e.Target)
	case e.Kind == event.Session:
		found = p.tie
	default:
		found = s.actorLocked(p, e)
		if refused := e.Verdict == event.Deny || e.Verdict == event.Ask; refused && p.call != nil {
			e.Parents = s.processes.parents(p) // the guest names none for a connection
		}
	}
	e.Turn = s.turn.seq
	if found.call != nil {
		e.Turn, e.Cause, e.Guess = found.call.turn.seq, found.call.seq, found.guess
	}
	return e, found
}

// actorLocked ties a connection or a denial: by its process, or else by what a call names.
func (s *Session) actorLocked(p process, e event.Event) tie {
	if p.call != nil && p.agent == 0 {
		return s.inheritedLocked(p)
	}
	host, _, _ := net.SplitHostPort(e.Target)
	requestPath, _, _ := strings.Cut(e.Path, "?")
	if p.agent == e.Run && protocol.Of(requestPath) != protocol.None {
		return p.tie // the conversation itself
	}
	var best bestMatch
	for _, c := range slices.Backward(s.calls) {
		if !c.endedWithin(lateReport) || !s.mayServe(p, c) {
			continue
		}
		if slices.Contains(c.hosts, host) || e.Kind == event.Denial && slices.ContainsFunc(c.files, func(name string) bool { return isAt(e.Target, name) }) {
			best.offer(c, 1+count(c.ended.IsZero()))
		}
	}
	switch {
	case best.call != nil:
		return tie{best.call, best.tied}
	case p.call != nil || e.Routine:
		return p.tie
	}
	return s.guessLocked(p, func(c *call) bool { return !c.isShell || p.first == 0 })
}

// temporary matches what Claude Code and Gemini CLI add to a file's name.
var temporary = lazy.Regexp(`^\.(?:tmp\.[^/]+|[\da-f-]{36}\.tmp)$`)

// isAt reports whether a full path is the named file, or the temporary one through which agents write it.
func isAt(full, name string) bool {
	if !path.IsAbs(name) {
		name = path.Join(spec.Workspace, name)
	}
	rest, found := strings.CutPrefix(full, name)
	return found && (rest == "" || temporary().MatchString(rest))
}

// writerLocked ties a changed file. Nothing says which process wrote it, so only a call that names it is more than a guess.
func (s *Session) writerLocked(changed string) tie {
	const long, earlier, due = 1, 2, 3
	var best bestMatch
	for _, c := range slices.Backward(s.calls) {
		recent := c.isRecent()
		switch hasWritten := slices.Contains(c.changed, changed); {
		case !c.names(changed) && !c.namesInAnyFolder(changed):
		case recent && (!hasWritten || c.ended.IsZero()):
			best.offer(c, due)
		case recent:
			best.offer(c, earlier)
		case !hasWritten && c.isShell:
			best.offer(c, long) // its command may run in the background
		}
	}
	if best.score == due {
		rival := func(c *call) bool { return c != best.call && c.isShell && c.isRecent() }
		return tie{best.call, best.tied || !best.call.names(changed) && slices.ContainsFunc(s.calls, rival)}
	}
	likeliest := s.latestLocked(func(c *call) bool { return c.isShell || c.types })
	if best.call != nil && (best.score == long || likeliest == nil) {
		likeliest = best.call
	}
	if likeliest == nil {
		likeliest = s.latestLocked(func(c *call) bool { return len(c.tasks) == 0 })
	}
	return tie{likeliest, likeliest != nil}
}

// names reports whether a call is going to change a path in the workspace.
func (c *call) names(changed string) bool {
	full := path.Join(spec.Workspace, changed)
	return slices.ContainsFunc(c.writes, func(name string) bool { return isAt(full, path.Clean(name)) })
}

// namesInAnyFolder is names for a shell that may have changed its folder.
func (c *call) namesInAnyFolder(changed string) bool {
	return slices.ContainsFunc(c.writes, func(name string) bool { return strings.HasSuffix(changed, "/"+path.Clean(name)) })
}

func count(holds bool) int {
	if holds {
		return 1
	}
	return 0
}
