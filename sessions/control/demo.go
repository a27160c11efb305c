package control

import (
	"time"

	"atelier/sessions/event"
)

// Scene is the moment that a demo has reached.
type Scene struct {
	Step, Steps    int
	Title, Caption string
	// Rest is set once the step is done: it is how long to look before asking for the next.
	Rest time.Duration
	// Keyboard is set while the presenter has a shell in the agent's terminal.
	Keyboard bool
	// Why asks for the event with that seq to be explained.
	Why uint64
	// Timeline asks for its session's timeline to be shown, at that event.
	Timeline *event.Event
	// Review asks for the changes to be shown.
	Review bool
	// Scorecard is set in the last scene. It returns styled lines for a width.
	Scorecard func(width int) []string
}

// Cue is what a presenter wants of a demo that rests.
type Cue int

// The cues.
const (
	NextScene Cue = iota
	TakeKeyboard
)
