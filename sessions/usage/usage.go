// Package usage turns the guest's heartbeats into what clients show of a session's work.
package usage

import (
	"slices"
	"time"

	"atelier/guest/wire"
	"atelier/sessions/control"
	"atelier/sessions/escape"
)

const (
	maxSamples = 60
	// busyCores is the processor use from which a session with no terminal counts as working.
	busyCores = 0.02
	// buildCores is the same for a terminal that prints nothing, as in a quiet build.
	buildCores = 0.5
)

// Meter turns the guest's running totals for a session into samples.
type Meter struct {
	last    wire.Usage
	at      time.Time
	samples []control.Usage
}

// NewMeter returns the meter of a session that starts now.
func NewMeter() Meter { return Meter{at: time.Now()} }

// Latest returns the command that has the terminal, and the samples, oldest first.
func (m *Meter) Latest() (foreground string, _ []control.Usage) { return m.last.Foreground, m.samples }

// Add takes a heartbeat, and reports whether a client would now draw something else.
func (m *Meter) Add(usage wire.Usage) (changed bool) {
	now := time.Now()
	seconds := max(now.Sub(m.at), wire.Heartbeat/2).Seconds()
	next := control.Usage{
		CPU:     max(0, (usage.CPU-m.last.CPU).Seconds()/seconds),
		Memory:  max(0, usage.Memory),
		Traffic: max(0, usage.Traffic-m.last.Traffic),
	}
	usage.Foreground = escape.Clip(usage.Foreground, 200)
	changed = usage.Foreground != m.last.Foreground || len(m.samples) == 0 ||
		slices.ContainsFunc(m.samples, func(old control.Usage) bool { return old != next })
	m.last, m.at = usage, now
	// The old samples are copied, because listings share them.
	m.samples = append(slices.Clone(m.samples[max(0, len(m.samples)+1-maxSamples):]), next)
	return changed
}

// Activity says what a running session does. onScreen is what its terminal shows, if it has one.
func Activity(samples []control.Usage, onScreen control.Activity) control.Activity {
	var latest control.Usage
	if len(samples) > 0 {
		latest = samples[len(samples)-1]
	}
	switch {
	case onScreen == control.Idle && latest.CPU >= buildCores:
		return control.Working
	case onScreen != "":
		return onScreen
	case len(samples) > 0 && latest.CPU < busyCores && latest.Traffic == 0:
		return control.Idle
	}
	return control.Working
}
