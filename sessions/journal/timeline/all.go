package timeline

import (
	"io"

	"atelier/sessions/control"
	"atelier/sessions/event"
	"atelier/sessions/journal"
)

// Effect is an event that a Tally counts.
type Effect struct {
	Event event.Event
	// Under is the seq of its call, or else of the turn in which it is untied.
	Under uint64
	// Tally counts this event alone.
	Tally control.Tally
}

// EachEffect passes on all that the last Timeline has counted, oldest first, in one reading of the journal.
func (s *Session) EachEffect(each func(Effect)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var last uint64
	for _, at := range s.places {
		last = max(last, at.last)
	}
	turn := 0
	err := journal.NewReader(s.journalDir, journal.Filter{From: s.first}).CatchUp(func(entry journal.Entry) error {
		if entry.Seq > last {
			return io.EOF
		}
		if begun := s.places[entry.Seq]; begun != nil && begun.call == noCall {
			turn = begun.turn
		}
		var effect Effect
		outline := entry.Outline()
		at := s.placeOf(outline, turn)
		if !outline.IsEffect() || at == nil || !count(&effect.Tally, outline) {
			return nil
		}
		effect.Under = s.built.Turns[at.turn].Seq
		if at.call != noCall {
			effect.Under = outline.Cause
		}
		var damage error
		if effect.Event, damage = entry.Event(); damage == nil { // `atelier log --check` reports it
			each(effect)
		}
		return nil
	})
	if err == io.EOF {
		return nil
	}
	return err
}
