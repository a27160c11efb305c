package tui

import (
	"context"
	"errors"
	"strconv"

	tea "charm.land/bubbletea/v2"

	"atelier/sessions/control"
	"atelier/sessions/escape"
	"atelier/sessions/workspace/review"
)

// suggestion is a message that is put at an agent's prompt, for the user to send.
type suggestion struct {
	session, text string
	// prepare, if set, runs off the update loop once the agent is known to take a paste.
	prepare func(context.Context) error
	// pasted, if set, runs on the update loop.
	pasted func()
}

// askToResolve gives the agent both sides of the selected conflict, and a line that asks it to resolve them.
func (v *changesView) askToResolve() tea.Cmd {
	request := review.ConflictRequest{Workspace: v.review.Name, Change: v.row().change}
	s := suggestion{text: "Please resolve the conflict in " + quoteName(request.Change.Path) + ". My version and yours are both in it, between conflict markers."}
	if request.Change.Conflict != "" {
		s.prepare = func(ctx context.Context) error {
			_, err := control.GiveConflict.Call(ctx, v.Client, request)
			return err
		}
	}
	return v.tellAgent(s)
}

// tellAgent pastes to the session that runs in the workspace. It asks which, if there are several.
func (v *changesView) tellAgent(s suggestion) tea.Cmd {
	const mostChoices = 9
	var choices []binding
	for _, session := range v.state.Sessions {
		running := session.State != control.Exited && session.State != control.Starting
		if session.Workspace == v.review.Name && session.Terminal && running && len(choices) < mostChoices {
			key := strconv.Itoa(len(choices) + 1)
			help := escape.Line(session.Name) + v.theme.dim.Render(" (session "+escape.Line(session.ID)+")")
			choices = append(choices, binding{keys: key, hint: escape.Line(session.Name), help: help, run: func() tea.Cmd { return v.suggest(session, s) }})
		}
	}
	switch len(choices) {
	case 0:
		return v.refuse("No agent runs in this workspace; start one, and press the key again")
	case 1:
		return choices[0].run()
	}
	return v.ask("Paste it to which session?", []string{"It goes to the prompt, for you to send."}, choices...)
}

// suggest pastes, and then shows the session so that the user can press Enter.
func (v *changesView) suggest(session control.Session, s suggestion) tea.Cmd {
	s.session = session.ID
	return callBusy(v, pasteSuggestion, s, func(control.Nothing) tea.Cmd {
		if s.pasted != nil {
			s.pasted()
		}
		if v.topOverlay() == v.overlay { // or else the user has gone on, and may be typing
			v.close(v.overlay)
			v.show(session)
		}
		return v.say("Pasted to " + session.Name + "; Enter there sends it")
	})
}

var errNoPrompt = errors.New("nothing was pasted, as the session is not at a prompt; try again when it is")

// pasteSuggestion attaches for just this paste, to learn whether the program would take it.
func pasteSuggestion(ctx context.Context, client control.Client, s suggestion) (none control.Nothing, err error) {
	_, stream, err := control.Attach.Open(ctx, client, control.AttachRequest{Session: s.session})
	if err != nil {
		return none, err
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, func() { _ = stream.Close() })()
	picture, err := control.ReceivePicture(stream)
	if err != nil {
		return none, err
	} else if !picture.Prompting {
		return none, errNoPrompt
	}
	attached, hungUp := context.WithCancel(ctx)
	go func() {
		defer hungUp()
		for {
			if _, err := control.ReceivePicture(stream); err != nil {
				return
			}
		}
	}()
	if s.prepare != nil {
		if err := s.prepare(ctx); err != nil {
			return none, err
		}
	}
	if err := stream.Send(control.Input{Paste: []byte(s.text), Suggested: true}); err != nil {
		return none, err
	}
	awaitHangUp(attached, stream)
	return none, nil
}
