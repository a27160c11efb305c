//go:build linux

package tui

import (
	"strings"
	"testing"

	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/sessionstest"
)

func (r *rig) sessionCount(want int) {
	r.t.Helper()
	r.until("the number of sessions", func() bool { return len(r.State().Sessions) == want })
}

func TestAStartingSessionHasOneTabAndKeepsWhatIsTyped(t *testing.T) {
	t.Parallel()
	r := newRig(t, sessionstest.Options{})
	resume := r.stallStarts()
	owner := r.open(120, 24, Options{Start: r.request("vim")})
	owner.press("early")
	owner.see("1 vim  ◌ starting", "Opening a cage", `ctrl+\ x cancels the start`)
	other := r.open(120, 24, Options{Name: "ada"})
	other.see("1 vim  ◌ starting", "Opening a cage")
	other.gone("cancels the start")
	owner.press(prefix + "t")
	owner.see("still starting")
	owner.press(" bird")
	r.equal("the number of tabs", strings.Count(owner.text(), "◌"), 1)

	resume()
	owner.see("vim$")
	other.see("vim$")
	owner.gone("◌")
	r.read("1", "early bird")
	r.sessionCount(1)
}

func TestKeysTypedAheadReachASessionThatIsOutOfSight(t *testing.T) {
	t.Parallel()
	r := shell(t, 120, 24)
	resume := r.stallStarts()
	r.press(prefix + "Cvim\rone")
	r.see("2 vim  ◌ starting")
	r.press(prefix + "1a" + prefix + "2 two" + prefix + "1b")
	r.read("1", "ab")
	resume()
	r.read("2", "one two")
	r.press("c")
	r.read("1", "c")
}

func TestTwoStartsEachGetTheirOwnKeys(t *testing.T) {
	t.Parallel()
	r := shell(t, 120, 24)
	resume := r.stallStarts()
	r.press(prefix + "cfirst")
	r.see("2 shell  ◌")
	r.press(prefix + "csecond")
	r.see("3 shell  ◌")
	resume()
	r.read("2", "first")
	r.read("3", "second")
}

func TestTheKillKeyCancelsAStart(t *testing.T) {
	t.Parallel()
	r := shell(t, 120, 24)
	r.stallStarts()
	r.press(prefix + "Cvim\rdropped")
	r.see("2 vim  ◌ starting")
	r.press(prefix + "x")
	r.see("Cancel the start?")
	r.press("y")
	r.sessionCount(1)
	r.gone("vim")
	r.see("shell$")
	r.gone("✗")
	r.press("kept")
	r.read("1", "kept")
	r.press(prefix + "d")
	r.equal("the farewell", r.left(), "Still running: shell. `atelier attach` goes back, and `atelier stop` ends all.")
}

func TestCancellingAStartThatHasRunMeanwhileAsksAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t, sessionstest.Options{})
	resume := r.stallStarts()
	r.open(120, 24, Options{Start: r.request()}).see("◌ starting")
	r.press("\x03")
	r.see("Cancel the start?")
	resume()
	r.see("has started meanwhile", "shell$")
	r.press("y")
	r.see("End the session?")
	r.sessionCount(1)
}

func TestCancellingTheOnlyStartLeavesWithNoError(t *testing.T) {
	t.Parallel()
	r := newRig(t, sessionstest.Options{})
	r.stallStarts()
	r.open(120, 24, Options{Start: r.request()}).see("◌ starting")
	r.press(prefix + "xy")
	r.equal("the farewell", r.left(), "")
}

func TestLeavingCancelsOnlyOnesOwnStartAndSaysSo(t *testing.T) {
	t.Parallel()
	r := shell(t, 120, 24)
	resume := r.stallStarts()
	other := r.open(120, 24, Options{Start: r.request(), Name: "ada"})
	other.see("2 shell  ◌")
	r.press(prefix + "Cvim\r")
	r.see("2 shell ◌", "3 vim  ◌")
	r.press(prefix + "d")
	r.contains(r.left(), "Leaving cancelled 1 session that had not started yet.\nStill running: shell, shell.")
	r.sessionCount(2)
	resume()
	other.see("shell$")
}

func TestAFailedStartIsShownAndTheSlotGoesBack(t *testing.T) {
	t.Parallel()
	r := shell(t, 120, 24)
	r.stallStarts()
	r.press(prefix + "Cvim\r")
	r.see("2 vim  ◌ starting")
	_, err := control.Kill.Call(t.Context(), r.Client, "2")
	r.check(err)
	r.see("✗ the session was killed", "shell$")
}

func TestOneKeyAnswersTheOfferBeforeTheFirstSession(t *testing.T) {
	t.Parallel()
	for key, action := range map[string]string{"y": "accept-offer", "n": "decline-offer"} {
		t.Run(action, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, sessionstest.Options{Files: map[string]string{"package.json": "{}", "package-lock.json": "{}"}})
			request := r.request()
			request.NoSetup = true
			r.open(100, 24, Options{Start: request}).see("Set this project up?", "read-only", "npm ci")
			r.equal("the number of sessions before the answer", len(r.State().Sessions), 0)
			r.press(key)
			r.see("shell$")
			r.contains(r.decided(action).Reason, "npm ci")
		})
	}
}

func TestALongOfferIsReadToItsEndBeforeItIsAccepted(t *testing.T) {
	t.Parallel()
	const lock = `"node_modules/playwright-core": {"version": "1.66.1"}, "node_modules/electron": {"version": "41.7.1"}`
	r := newRig(t, sessionstest.Options{Files: map[string]string{"package.json": "{}", "package-lock.json": lock}})
	request := r.request()
	request.NoSetup = true
	r.open(80, 14, Options{Start: request}).see("Set this project up?")
	r.press("y")
	r.see("scroll to the end")
	r.press("G")
	r.see("npm ci")
	r.press("y")
	r.see("shell$")
	r.contains(r.decided("accept-offer").Reason, "allow: GET cdn.playwright.dev/builds")
}

func TestProjectFileIsReadToItsEndBeforeItIsAccepted(t *testing.T) {
	t.Parallel()
	file := "# \u202eharmless" + strings.Repeat("\n", 80) + `allow = ["a.test"]`
	r := newRig(t, sessionstest.Options{Files: map[string]string{config.FileName: file}})
	r.open(120, 36, Options{Start: r.request()}).see("Accept atelier.toml?", `\u202eharmless`)
	r.press("Y")
	r.see("scroll to the end")
	proposal, err := control.Untrusted.Call(t.Context(), r.Client, control.Nothing{})
	r.check(err)
	r.equal("still to be accepted", proposal != nil, true)
	r.press("G")
	r.see("a.test")
	r.press("Y")
	r.see("shell$")
	r.fetch("GET", "https://a.test/").gets(200)
	r.equal("who accepted", r.decided("trust").By, "me")
}

func TestASecondAgentIsOfferedItsOwnWorkspace(t *testing.T) {
	t.Parallel()
	open := func(t *testing.T, key string) *rig {
		t.Parallel()
		r := newRig(t, sessionstest.Options{})
		r.Launch(*r.request("coder"))
		r.open(120, 30, Options{Start: r.request("tester")}).see("coder is running in workspace main")
		r.press(key)
		return r
	}
	t.Run("new", func(t *testing.T) {
		r := open(t, "\r")
		r.see("tester$")
		if r.process("2").Dir == r.process("1").Dir {
			t.Error("both run in one folder")
		}
	})
	t.Run("same", func(t *testing.T) {
		r := open(t, "s")
		r.see("tester$")
		r.equal("its folder", r.process("2").Dir, r.process("1").Dir)
	})
	t.Run("attach", func(t *testing.T) {
		r := open(t, "ahello")
		r.see("coder$")
		r.read("1", "hello")
		r.equal("the number of sessions", len(r.State().Sessions), 1)
	})
}
