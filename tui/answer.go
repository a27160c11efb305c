package tui

import (
	"fmt"

	tea "charm.land/bubbletea/v2"

	"atelier/sessions/control"
	"atelier/sessions/escape"
	"atelier/sessions/event"
)

// answer is the user's decision about a request that is waiting, or that was denied.
type answer struct {
	question uint64 // zero for a request that was denied
	decision control.Decision
	// session and remedy say who may then do what. They are empty for Once and No. Where the
	// remedy names a registry, that is opened in place of its rule: no rule is as narrow.
	session string
	remedy  event.Remedy
	// late is the session whose program had given up, if it had.
	late string
}

// giveAnswer sends an answer. One that lasts beyond the session has to be confirmed first.
func (a *app) giveAnswer(given answer) tea.Cmd {
	if given.decision != control.Always {
		return a.sendAnswer(given)
	}
	bold := func(text string) string { return a.theme.bold.Render(escape.Line(text)) }
	effect := "This allows " + bold(given.remedy.Rule) + " for every session of this project, until you remove it."
	if registry := given.remedy.Registry; registry != "" {
		effect = "This adds " + bold(fmt.Sprintf("registries = [%q]", registry)) + " to atelier.toml, for every session of this project."
	}
	return a.ask("Always allow it?", []string{effect},
		binding{keys: "Y", hint: "always", help: "Allow it always", run: with(a.sendAnswer, given)})
}

func (a *app) sendAnswer(given answer) tea.Cmd {
	request := control.AnswerRequest{ID: given.question, Decision: given.decision, Session: given.session, By: a.Name}
	var outcome string
	remedy := given.remedy
	switch {
	case remedy.Registry != "":
		request.Registry = remedy.Registry
		outcome = "Allowed reading the " + remedy.Registry + " registry"
		if remedy.Restart {
			outcome += "; start the session again to use it"
		}
	case remedy.Rule != "":
		request.Rule = remedy.Rule
		outcome = "Allowed " + remedy.Rule
	}
	return call(a, control.Answer.Call, request, func(control.Nothing) tea.Cmd {
		if session, listed := a.session(given.late); listed && session.Terminal {
			return a.offerRetry(session)
		}
		if outcome == "" {
			return nil
		}
		return a.say(outcome)
	})
}

// allowDenied allows what an attempt was denied, by the narrowest rule, or says why it cannot.
func (a *app) allowDenied(attempt event.Event, decision control.Decision) tea.Cmd {
	if reason := a.whyNotAllowable(attempt); reason != "" {
		return a.refuse(reason)
	}
	if !a.canAllowForSession(attempt) {
		decision = control.Always
	}
	return a.giveAnswer(answer{decision: decision, session: attempt.Session, remedy: control.RemedyFor(attempt)})
}

// canAllowForSession is false where only a later session could use what is allowed.
func (a *app) canAllowForSession(attempt event.Event) bool {
	return !control.RemedyFor(attempt).Restart && a.isRunning(attempt.Session)
}

func (a *app) whyNotAllowable(attempt event.Event) string {
	remedy := control.RemedyFor(attempt)
	switch {
	case attempt.DenyRule:
		return "A deny rule outranks any allow; " + a.Prefix + " E lists the rules, and removes them"
	case !control.Allowable(attempt):
		return "No rule would help: " + attempt.Reason
	case remedy.EachTime:
		return "This is a question each time; have the session try again"
	case remedy.Registry == "" && remedy.Rule == "":
		return "No rule can name just this; " + a.Prefix + " E adds one of your own"
	}
	return ""
}

// retryText has nothing in it that the guest chose.
const retryText = "I have allowed the request that was waiting. Please try it again."

func (a *app) offerRetry(session control.Session) tea.Cmd {
	tell := func() tea.Cmd {
		a.show(session)
		a.slot.send(control.Input{Paste: []byte(retryText), Suggested: true})
		return nil
	}
	text := "Allowed, but " + a.theme.bold.Render(escape.Line(session.Name)) + " had given up. This puts a line at its prompt, for you to send:"
	return a.ask("Tell it to try again?", []string{text, "", retryText}, binding{keys: "Y", hint: "tell it", help: "Paste that line", run: tell})
}
