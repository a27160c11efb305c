package project

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/event"
	"atelier/sessions/journal"
	"atelier/sessions/journal/explain"
	"atelier/sessions/journal/replay"
	"atelier/sessions/journal/texts"
)

func findEvent(project config.Project, seq uint64) (event.Event, error) {
	found, err := journal.Find(project.JournalDir(), seq)
	if len(found) == 0 {
		return event.Event{}, errors.Join(fmt.Errorf("the journal has no event %d; `atelier log` lists them", seq), err)
	}
	return found[0], nil
}

// Why explains an event. It only reads, so the project need not be open.
func Why(project config.Project, seq uint64) (control.Explanation, error) {
	e, err := findEvent(project, seq)
	if err != nil {
		return control.Explanation{}, err
	}
	evidence, err := journal.Find(project.JournalDir(), e.Evidence...)
	why := explain.WithPlace(explain.Why(e, evidence...), e)
	if e.Kind == event.Alert && len(evidence) > 0 {
		e = evidence[len(evidence)-1] // what set it off
	}
	story, storyErr := findStory(project, e)
	return explain.WithStory(why, story.Of(e)), errors.Join(err, storyErr)
}

func findStory(project config.Project, e event.Event) (story explain.Story, _ error) {
	related := []event.Event{e}
	for _, seq := range []uint64{e.Turn, e.Cause} {
		if seq == 0 {
			continue
		}
		found, err := journal.Find(project.JournalDir(), seq)
		if err != nil {
			return story, err
		}
		related = append(related, found...)
	}
	stored := texts.NewReader(project.TextsDir())
	for _, other := range related {
		switch other = stored.Fill(other); {
		case other.Kind == event.Turn:
			story.Request = control.Request{Text: other.Text, Typed: other.Action == event.Typed}
		case other.Kind == event.Tool && story.Call.Seq == 0:
			story.Call = other
		}
	}
	return story, nil
}

// ScreenAt returns the screen of an event's session as it was then. The project need not be open.
func ScreenAt(project config.Project, seq uint64, styled bool) (string, error) {
	e, err := findEvent(project, seq)
	if err != nil {
		return "", err
	}
	if e.Session == "" {
		return "", fmt.Errorf("event %d belongs to no session, so it has no screen", seq)
	}
	// The journal rounds its times down.
	frame, err := replay.ScreenAt(project.RecordingsDir(), e.Session, e.Time.Add(time.Millisecond))
	return replay.Text(frame, styled), err
}

// Why serves control.Why for one person. Only the owner is offered a grant.
func (p *Project) Why(who control.Person) func(context.Context, uint64) (control.Explanation, error) {
	return func(_ context.Context, seq uint64) (control.Explanation, error) {
		why, err := Why(p.config, seq)
		if who.Role != control.Owner {
			why = explain.WithoutGrant(why)
		}
		return why, err
	}
}

// ScreenAt serves control.ScreenAt.
func (p *Project) ScreenAt(_ context.Context, seq uint64) (string, error) {
	return ScreenAt(p.config, seq, true)
}

// Accept writes the grant that Why offers into the project's file.
func (p *Project) Accept(request control.AcceptRequest) (*control.Grant, error) {
	why, err := Why(p.config, request.Seq)
	if err != nil {
		return nil, err
	}
	if why.Grant == nil {
		return nil, fmt.Errorf("no safe setting would allow event %d; `atelier why %[1]d` names another way", request.Seq)
	}
	var value any = why.Grant.Value
	if number, err := strconv.Atoi(why.Grant.Value); err == nil {
		value = number
	}
	if err := p.config.Grant(why.Grant.Key, value); err != nil {
		return nil, err
	}
	p.Record(event.Event{Kind: event.Operator, Action: "grant", By: request.By, Reason: why.Grant.Line, Evidence: []uint64{request.Seq}})
	return why.Grant, nil
}
