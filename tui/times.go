package tui

import (
	"fmt"
	"time"
)

// clock is the time of day on this machine, or the date where that would mislead. It has eight characters.
func clock(at time.Time) string {
	if time.Since(at) > 24*time.Hour {
		return at.Local().Format("Jan _2  ")
	}
	return at.Local().Format(time.TimeOnly)
}

// shortAge has three characters at most.
func shortAge(since time.Time) string {
	switch age := time.Since(since); {
	case since.IsZero():
		return ""
	case age < time.Minute:
		return fmt.Sprintf("%.0fs", age.Truncate(time.Second).Seconds())
	case age < time.Hour:
		return fmt.Sprintf("%dm", age/time.Minute)
	case age < 48*time.Hour:
		return fmt.Sprintf("%dh", age/time.Hour)
	default:
		return fmt.Sprintf("%dd", min(age/(24*time.Hour), 99))
	}
}
