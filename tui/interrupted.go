package tui

import (
	"slices"

	tea "charm.land/bubbletea/v2"
	"github.com/dustin/go-humanize/english"

	"atelier/sessions/control"
	"atelier/sessions/escape"
)

// findInterrupted looks for the agents that a stop has ended. With offer, it asks about them at once.
func (a *app) findInterrupted(offer bool) tea.Cmd {
	if a.Watch || a.Demo != nil {
		return nil
	}
	return try(a, control.Interrupted.Call, control.Nothing{}, func(agents []control.Session, _ error) tea.Cmd {
		a.interrupted = agents
		if len(agents) == 0 || !offer {
			return nil
		}
		return a.askToBringBack()
	})
}

func (a *app) hasInterrupted() bool { return len(a.interrupted) > 0 }

func (a *app) interruptedSegment() segment {
	if !a.hasInterrupted() {
		return segment{}
	}
	key := a.theme.key.Render(a.Prefix + " b")
	return segment{key + a.theme.info.Render(" brings back "+english.Plural(len(a.interrupted), "agent", "")), key + a.theme.info.Render(" agents")}
}

func (a *app) stoppedFarewell() string {
	const stopped = "The workstation was stopped from elsewhere, and its sessions have ended."
	if a.Watch {
		return stopped
	}
	return stopped + " `atelier attach` offers to bring back any agents that were running."
}

func (a *app) askToBringBack() tea.Cmd {
	text := []string{"These were running when the workstation stopped. Each goes on with its conversation, in its workspace and with its flags.", ""}
	for _, s := range a.interrupted {
		text = append(text, a.theme.bold.Render(escape.Line(s.Name))+a.theme.dim.Render(escape.Line("  "+s.Program+" in workspace "+s.Workspace+"  "+s.Task)))
	}
	forget := func() tea.Cmd {
		a.interrupted = nil
		return call(a, control.ForgetInterrupted.Call, control.Nothing{}, nil)
	}
	return a.ask("Bring the agents back?", text,
		binding{keys: "y", hint: "bring back", help: "Bring them back", run: func() tea.Cmd { return a.bringBack(slices.Clone(a.interrupted)) }},
		binding{keys: "f", hint: "forget", help: "Offer them no more; their work and conversations stay in the workspaces", run: forget})
}

// bringBack begins each start once the one before has had its questions, so that none is asked twice.
func (a *app) bringBack(agents []control.Session) tea.Cmd {
	if len(agents) == 0 {
		return nil
	}
	request := control.StartRequest{Restart: agents[0].ID}
	request.Egress.Environ = a.request().Egress.Environ
	theRest := func(_ *start, next func() tea.Cmd) tea.Cmd {
		a.interrupted = agents[1:]
		return tea.Batch(next(), a.bringBack(agents[1:]))
	}
	return a.runSteps(a.newStart(request), []startStep{a.reserveSlot, a.trust.askBeforeStart, theRest})
}
