package timeline

import (
	"cmp"
	"fmt"
	"io"

	"atelier/sessions/control"
	"atelier/sessions/event"
	"atelier/sessions/journal"
)

// Effects returns the events that a call's Tally counts. With no call, they are those that are untied in a turn.
func (s *Session) Effects(turn, call uint64) (effects control.Effects, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.catchUp(); err != nil {
		return effects, err
	}
	seq := cmp.Or(call, turn)
	wanted := s.places[seq]
	if wanted == nil {
		return effects, fmt.Errorf("event %d is no turn or tool call of session %s", seq, s.built.Session)
	}
	kept := map[event.Kind]int{}
	err := journal.NewReader(s.journalDir, journal.Filter{From: max(seq, s.first)}).CatchUp(func(entry journal.Entry) error {
		if entry.Seq > wanted.last {
			return io.EOF
		}
		outline := entry.Outline()
		if !outline.IsEffect() || s.placeOf(outline, wanted.turn) != wanted || !count(new(control.Tally), outline) {
			return nil
		}
		if kept[outline.Kind] >= control.MaxEffects {
			effects.Omitted++
		} else if e, err := entry.Event(); err == nil {
			kept[e.Kind]++
			effects.Events = append(effects.Events, e)
		}
		return nil
	})
	if err == io.EOF {
		err = nil
	}
	return effects, err
}
