//go:build linux

package tui

import (
	"testing"

	"atelier/sessions/sessionstest"
)

func TestEscapeOnTheOfferStartsNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, sessionstest.Options{Files: map[string]string{"build.gradle": ""}})
	r.open(120, 24, Options{Start: r.request()}).see("Set this project up?", "also what is marked", "Not covered", "gradle wrapper")
	r.press("\x03")
	r.gone("Set this project up?")
	r.press(prefix + "c")
	r.see("Set this project up?")
	r.equal("the number of sessions", len(r.State().Sessions), 0)
}
