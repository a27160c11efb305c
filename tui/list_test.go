package tui

import (
	"fmt"
	"testing"

	"atelier/sessions/control"
	"atelier/sessions/event"
)

func TestAListScrollsAsLittleAsItCan(t *testing.T) {
	for _, c := range []struct {
		at                       listPosition
		length, height, from, to int
	}{
		{listPosition{selected: 5, first: 3}, 20, 4, 3, 7},
		{listPosition{selected: 7, first: 3}, 20, 4, 4, 8},
		{listPosition{selected: 2, first: 3}, 20, 4, 2, 6},
		{listPosition{selected: 19, first: 16}, 6, 4, 2, 6}, // the list has shrunk
		{listPosition{selected: 1, first: 1}, 3, 4, 0, 3},
		{listPosition{}, 0, 4, 0, 0},
		{listPosition{}, 0, 0, 0, 0},
	} {
		at := c.at
		if from, to := at.window(c.length, c.height); from != c.from || to != c.to {
			t.Errorf("%+v shows %d to %d", c, from, to)
		}
	}
}

func TestAMenuFollowsItsSelection(t *testing.T) {
	m := newModel(t, 80, 10)
	m.change(func(s *control.State) {
		for i := 2; i <= 30; i++ {
			s.Sessions = append(s.Sessions, control.Session{ID: fmt.Sprint(i), Name: fmt.Sprint("job-", i)})
		}
	})
	m.afterPrefix("w")
	m.lacks("30  job-30")
	m.typeText("Gk")
	m.shows("▌29  job-29", "30  job-30", "26–30 of 30")
	m.change(func(s *control.State) { s.Sessions = s.Sessions[:3] })
	m.shows(" 1   shell", "▌3   job-3")
}

func TestASelectedEventStaysSelectedAsRowsArrive(t *testing.T) {
	m := newModel(t, 140, 24)
	deny := func(from, to int) {
		for i := from; i <= to; i++ {
			m.emit(event.Event{Session: "1", Kind: event.Egress, Verdict: event.Deny, Target: fmt.Sprintf("host-%d.test", i)})
		}
	}
	deny(1, 30)
	m.afterPrefix("e")
	m.typeText("gj")
	m.shows(" ✗ host-1.test", "▌✗ host-2.test")
	deny(2, 60)
	m.shows(" ✗ host-1.test", "▌✗ host-2.test")
	m.typeText("G")
	m.shows("▌✗ host-60.test")
}
