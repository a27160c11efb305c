// Package timeline reads a session from the journal as turns, their tool calls, and what those caused.
package timeline

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"atelier/sessions/control"
	"atelier/sessions/escape"
	"atelier/sessions/event"
	"atelier/sessions/journal"
	"atelier/sessions/journal/texts"
)

// Session follows one session. Each call reads only the records that are new. It is safe for concurrent use.
type Session struct {
	journalDir, textsDir string
	first                uint64

	mu     sync.Mutex
	reader *journal.Reader
	built  control.Timeline
	// places finds a turn or a call by its seq. The place of seq 0 is the turn before the first request.
	places map[uint64]*place
	// written counts each model's output in each turn.
	written map[modelInTurn]int64
}

// place is where a turn or a call is in the timeline, and the seq of the last effect that its Tally counts.
type place struct {
	turn, call int
	last       uint64
}

const noCall = -1

type modelInTurn struct {
	turn  int
	model string
}

// Open returns the session with an id, or an error if the journal has nothing on it.
func Open(journalDir, textsDir, id string) (*Session, error) {
	first, err := journal.StartOf(journalDir, id)
	if err != nil {
		return nil, err
	}
	if first == 0 || id == "" {
		return nil, fmt.Errorf("the journal has nothing on session %.40q: `atelier log --kind session` lists them", id)
	}
	s := &Session{
		journalDir: journalDir, textsDir: textsDir, first: first, built: control.Timeline{Session: id, Turns: []control.Turn{{}}},
		places: map[uint64]*place{0: {call: noCall}}, written: map[modelInTurn]int64{},
	}
	s.reader = journal.NewReader(journalDir, journal.Filter{From: first})
	return s, nil
}

// Timeline returns the session as it is now. With no texts, requests and summaries are empty.
func (s *Session) Timeline(withTexts bool) (control.Timeline, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.catchUp(); err != nil {
		return control.Timeline{}, err
	}
	textOf := func(uint64) string { return "" }
	if withTexts {
		textOf = texts.NewReader(s.textsDir).Of
	}
	timeline := s.built
	timeline.Turns = slices.Clone(timeline.Turns)
	for i := range timeline.Turns {
		turn := &timeline.Turns[i]
		turn.Request.Text = textOf(turn.Seq)
		turn.Calls = slices.Clone(turn.Calls)
		for j := range turn.Calls {
			turn.Calls[j].Summary = textOf(turn.Calls[j].Seq)
		}
	}
	return timeline, nil
}

// catchUp reads no further than the session's end.
func (s *Session) catchUp() error {
	if err := s.reader.CatchUp(s.add); err != io.EOF {
		return err
	}
	return nil
}

func (s *Session) add(entry journal.Entry) error {
	outline := entry.Outline()
	if outline.IsEffect() {
		if at := s.placeOf(outline, len(s.built.Turns)-1); at != nil && count(s.tally(at), outline) {
			at.last = entry.Seq
		}
		return nil
	}
	if outline.Session != s.built.Session {
		return nil
	}
	// Most records are calls and usages, so those are decoded only where their outline will not do.
	e := outline
	if e.Kind != event.Tool && e.Kind != event.Usage || strings.Contains(e.Call+e.Model, `\`) || s.built.Started.IsZero() {
		e, _ = entry.Event() // `atelier log --check` reports damage, and the rest is still worth showing
	}
	s.built.Workspace = cmp.Or(s.built.Workspace, e.Workspace)
	if s.built.Started.IsZero() {
		s.built.Started, s.built.Turns[0].Time = e.Time, e.Time
	}
	switch {
	case e.Kind == event.Usage:
		s.addUsage(e)
	case e.Flood:
	case e.Kind == event.Turn:
		number := len(s.built.Turns)
		s.places[e.Seq] = &place{turn: number, call: noCall}
		s.built.Turns = append(s.built.Turns, control.Turn{Seq: e.Seq, Number: number, Time: e.Time, Request: control.Request{Typed: e.Action == event.Typed}})
	case e.Kind == event.Tool:
		turn := s.turnOf(e)
		s.places[e.Seq] = &place{turn: turn.Number, call: len(turn.Calls)}
		turn.Calls = append(turn.Calls, control.ToolCall{Seq: e.Seq, Time: e.Time, Name: escape.Line(e.Call), Parent: e.Cause})
	case e.Kind == event.Session && e.Action == event.Exit:
		s.built.Ended = e.Time
		return io.EOF
	}
	return nil
}

// turnOf falls back on the first turn, since the journal may have dropped an old one.
func (s *Session) turnOf(e event.Event) *control.Turn {
	return &s.built.Turns[cmp.Or(s.places[e.Turn], s.places[0]).turn]
}

func (s *Session) addUsage(e event.Event) {
	if e.Action == event.Unread {
		s.built.Unread += e.Times()
	}
	turn := s.turnOf(e)
	s.built.Tokens, turn.Tokens = s.built.Tokens.Plus(e.Tokens), turn.Tokens.Plus(e.Tokens)
	model := escape.Line(e.Model)
	s.written[modelInTurn{turn.Number, model}] += e.Tokens.Output
	if turn.Model == "" || model != "" && model != turn.Model && s.written[modelInTurn{turn.Number, model}] > s.written[modelInTurn{turn.Number, turn.Model}] {
		turn.Model = model
	}
}

// placeOf returns an effect's call, or else the turn in which it happened. It is nil for another session's.
// A changed file may have a call and no session, where several sessions share a workspace.
func (s *Session) placeOf(e event.Event, turn int) *place {
	if at := s.places[e.Cause]; e.Cause != 0 && at != nil {
		return at
	}
	if e.Session != s.built.Session {
		return nil
	}
	return s.places[s.built.Turns[turn].Seq]
}

func (s *Session) tally(at *place) *control.Tally {
	turn := &s.built.Turns[at.turn]
	if at.call == noCall {
		return &turn.Untied
	}
	return &turn.Calls[at.call].Tally
}

// count adds an effect to a tally, and reports whether it is one that counts.
func count(tally *control.Tally, e event.Event) bool {
	switch {
	case e.Routine || e.Verdict == event.Ask || e.Action == event.StillOpen || e.Action == event.Progress || e.Action == event.Lost:
		return false
	case e.Kind == event.Denial || e.Verdict == event.Deny:
		tally.Denials += e.Times()
	case e.Kind == event.Egress:
		tally.Requests += e.Times()
	case e.Kind == event.Change:
		tally.Files += e.Times()
	default:
		tally.Commands += e.Times()
	}
	if e.Guess {
		tally.Guesses += e.Times()
	}
	return true
}
