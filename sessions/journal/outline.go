package journal

import (
	"bytes"
	"io"

	"atelier/sessions/event"
)

// Outline returns the fields that say what sort of event a record is, how often it happened and what caused
// it. Of a tool call it also has the time and the name, and of a usage the model and the tokens. That is
// many times faster than Event. Names are as they are stored, with JSON's escapes.
func (e Entry) Outline() event.Event {
	outline := event.Event{Seq: e.Seq}
	text := e.line[:len(e.line)-sealLength]
	// These come first in a record, in the order of Event's fields.
	rest := text
	cutNumber(&rest, `{"seq":`)
	stamp := cutText(&rest, `,"time":"`)
	outline.Session = string(cutText(&rest, `,"session":"`))
	cutText(&rest, `,"workspace":"`)
	outline.Kind = event.Kind(cutText(&rest, `,"kind":"`))
	outline.Action = string(cutText(&rest, `,"action":"`))
	outline.Turn = cutNumber(&rest, `,"turn":`)
	outline.Cause = cutNumber(&rest, `,"cause":`)
	rest, outline.Guess = bytes.CutPrefix(rest, []byte(`,"guess":true`))
	outline.Verdict = event.Verdict(cutText(&rest, `,"verdict":"`))
	switch outline.Kind {
	case event.Tool:
		_ = outline.Time.UnmarshalText(stamp) // Check reports damage
		outline.Call = string(cutText(&rest, `,"call":"`))
	case event.Usage:
		outline.Model = string(cutText(&rest, `,"model":"`))
		outline.Tokens.Input = int64(cutNumber(&rest, `,"tokens":{"input":`))
		outline.Tokens.Cached = int64(cutNumber(&rest, `,"cached":`))
		outline.Tokens.Output = int64(cutNumber(&rest, `,"output":`))
	}

	// These come last.
	rest, outline.Flood = bytes.CutSuffix(rest, []byte(`,"flood":true`))
	rest, outline.Routine = bytes.CutSuffix(rest, []byte(`,"routine":true`))
	last := rest[max(bytes.LastIndexByte(rest, ','), 0):]
	outline.Count = int(cutNumber(&last, `,"count":`))
	if outline.Kind == event.Change {
		_, by, _ := bytes.Cut(rest, []byte(`,"by":`))
		outline.By = string(cutText(&by, `"`))
	}
	return outline
}

// cutText takes a field off the start of a record's text, if it is there.
func cutText(text *[]byte, start string) []byte {
	rest, found := bytes.CutPrefix(*text, []byte(start))
	for i := 0; found && i < len(rest); i++ {
		switch rest[i] {
		case '\\':
			i++
		case '"':
			*text = rest[i+1:]
			return rest[:i]
		}
	}
	return nil
}

func cutNumber(text *[]byte, start string) (number uint64) {
	rest, found := bytes.CutPrefix(*text, []byte(start))
	for ; found && len(rest) > 0 && '0' <= rest[0] && rest[0] <= '9'; rest = rest[1:] {
		number = 10*number + uint64(rest[0]-'0')
	}
	*text = rest
	return number
}

// StartOf returns the seq from which to read in order to find all of a session's records.
func StartOf(dir, session string) (uint64, error) {
	segments, err := listSegments(dir)
	ofSession := Filter{Sessions: []string{session}}.matcher()
	var first event.Event
	for ; err == nil && first.Action != event.Start && len(segments) > 0; segments = segments[:len(segments)-1] {
		err = new(lineReader).scan(segments[len(segments)-1].path(dir), func(line []byte, _ bool) error {
			if text, _, seq, ok := unseal(line); ok && ofSession.matches(seq, text) {
				first = Entry{seq, line}.Outline()
				return io.EOF
			}
			return nil
		})
		if err == io.EOF {
			err = nil
		}
	}
	return first.Seq, err
}
