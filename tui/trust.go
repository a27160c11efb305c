package tui

import (
	"strings"

	tea "charm.land/bubbletea/v2"

	"atelier/sessions/control"
	"atelier/sessions/escape"
)

// trust asks the user to accept a project's atelier.toml that wants more than the defaults.
type trust struct {
	*app
	// declined is the digest of a file that the user has chosen to go without.
	declined string
}

func (t *trust) segment() segment {
	if !t.state.Egress.Untrusted || t.Watch {
		return segment{}
	}
	key := t.theme.key.Render(t.Prefix + " T")
	return segment{t.theme.warn.Render("atelier.toml not accepted: ") + key, t.theme.warn.Render("not accepted: ") + key}
}

// askBeforeStart does not go by the state, which says nothing of the file until a session has read it.
func (t *trust) askBeforeStart(_ *start, next func() tea.Cmd) tea.Cmd {
	return try(t.app, control.Untrusted.Call, control.Nothing{}, func(proposal *control.Proposal, err error) tea.Cmd {
		if err != nil || proposal == nil || proposal.Digest == t.declined {
			return next()
		}
		return t.askAbout(*proposal, next)
	})
}

// askAgain shows the file at the user's wish, even if they have declined it.
func (t *trust) askAgain() tea.Cmd {
	if !t.state.Egress.Untrusted {
		return t.say("There is nothing to accept")
	}
	return call(t.app, control.Untrusted.Call, control.Nothing{}, func(proposal *control.Proposal) tea.Cmd {
		if proposal == nil {
			return nil
		}
		return t.askAbout(*proposal, func() tea.Cmd { return nil })
	})
}

// askAbout shows the file, and calls next whatever the answer.
func (t *trust) askAbout(proposal control.Proposal, next func() tea.Cmd) tea.Cmd {
	var o *overlay
	decline := func() tea.Cmd {
		t.declined = proposal.Digest
		return next()
	}
	accept := func() tea.Cmd {
		if o.hasMoreBelow() { // blank lines must not hide a setting from the one who accepts it
			return t.askToReadOn(o)
		}
		request := control.TrustRequest{Digest: proposal.Digest, By: t.Name}
		return try(t.app, control.Trust.Call, request, func(_ control.Nothing, err error) tea.Cmd {
			if err != nil {
				t.fail(err)
				return decline()
			}
			return next()
		})
	}
	o = t.question("Accept atelier.toml?", t.paragraphs(proposal),
		binding{keys: "Y", hint: "accept", help: "Accept it as it is now", run: accept},
		binding{keys: "N", hint: "go without", help: "Go on without it", run: decline})
	o.dismissed, o.leaveHint = decline, "go without"
	return t.open(o)
}

func (t *trust) paragraphs(proposal control.Proposal) []string {
	paragraphs := []string{"The project asks for more than a cage gets by default. Until you accept, only its deny rules count.", ""}
	for line := range strings.Lines(escape.Block(proposal.Text)) {
		line = strings.TrimRight(line, "\n")
		style := t.theme.bold
		if strings.HasPrefix(strings.TrimSpace(line), "#") {
			style = t.theme.dim
		}
		paragraphs = append(paragraphs, t.theme.dim.Render("│ ")+style.Render(line))
	}
	return paragraphs
}
