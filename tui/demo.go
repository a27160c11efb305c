package tui

import (
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"atelier/sessions/control"
)

// Demo joins the interface to a demo that plays in its workstation. Cues needs room for one.
type Demo struct {
	Scenes <-chan control.Scene
	Cues   chan<- control.Cue
}

// presenter shows a demo's captions, and keeps its clock.
type presenter struct {
	*app
	scene  control.Scene
	rested time.Duration // how long the finished step has been on show
	paused bool
	// wanted is what the user asked for while a step was still under way.
	wanted *control.Cue
	// viewOpened is when the demo last opened a view.
	viewOpened time.Time
	begun      bool
}

const demoTick = 250 * time.Millisecond

// beginDemo starts to follow the demo, if there is one. Only the first call does anything.
func (a *app) beginDemo() tea.Cmd {
	p := a.presenter
	if p == nil || p.begun {
		return nil
	}
	p.begun = true
	return tea.Batch(p.awaitScene, p.advanceClock())
}

// demoHasKeyboard reports whether the demo's keys take the place of the terminal's.
func (a *app) demoHasKeyboard() bool { return a.presenter != nil && !a.presenter.scene.Keyboard }

func (a *app) demoBanner(width int) []string {
	if a.presenter == nil {
		return nil
	}
	return a.presenter.caption(width)
}

func (p *presenter) keys() []binding {
	pauseHint := "pause"
	if p.paused {
		pauseHint = "play"
	}
	const over = "The demo has played to its end"
	playing := func() bool { return p.scene.Scorecard == nil }
	return []binding{
		{keys: "space", hint: pauseHint, help: "Pause the demo, or play on", when: playing, whyNot: over, run: do(func() { p.paused = !p.paused })},
		{keys: "n right enter", hint: "next step", help: "Go to the next step", when: playing, whyNot: over, run: do(func() { p.cue(control.NextScene) })},
		{keys: "t", hint: "take the keyboard", help: "Get a shell in the agent's cage", when: func() bool { return p.slot.live(p.app) },
			whyNot: "The agent's cage is not open", run: do(func() { p.cue(control.TakeKeyboard) })},
		{keys: "s", hint: "scorecard", help: "Show the scorecard", when: func() bool { return !playing() }, whyNot: "The scorecard comes at the end", run: p.showScorecard},
		{keys: "q ctrl+c", hint: "quit", help: "End the demo", run: p.leave},
		{keys: p.Prefix, hint: "Atelier's own keys"},
	}
}

// cue tells the demo to go on. While a step is under way, the cue is kept until that step is done.
func (p *presenter) cue(cue control.Cue) {
	if p.scene.Rest == 0 {
		p.wanted = &cue
		return
	}
	p.Demo.Cues <- cue
	p.wanted = nil
	p.scene.Rest = 0
}

func (p *presenter) awaitScene() tea.Msg {
	select {
	case scene := <-p.Demo.Scenes:
		return task(func() tea.Cmd { return tea.Batch(p.enter(scene), p.awaitScene) })
	case <-p.ctx.Done():
		return nil
	}
}

func (p *presenter) enter(scene control.Scene) tea.Cmd {
	if p.scene.Why != 0 || p.scene.Timeline != nil {
		p.closeAll()
	}
	p.scene = scene
	p.rested = 0
	if p.wanted != nil {
		p.cue(*p.wanted)
	}
	switch {
	case scene.Scorecard != nil:
		return p.present(p.showScorecard)
	case scene.Why != 0:
		return p.present(with(p.showWhy, scene.Why))
	case scene.Timeline != nil:
		return p.present(with(p.showTimeline, *scene.Timeline))
	case scene.Review:
		return p.present(p.workspaces.showCurrentChanges)
	}
	return nil
}

// present opens a view of the demo's in place of any other.
func (p *presenter) present(show func() tea.Cmd) tea.Cmd {
	p.viewOpened = time.Now()
	p.closeAll()
	return show()
}

func (p *presenter) showScorecard() tea.Cmd {
	draw := p.scene.Scorecard
	return p.open(&overlay{title: "atelier verify", full: true, view: func(width, _ int) []string { return draw(width) }})
}

// clockPaused reports whether the demo waits: it does not move on while the user looks at something.
// A view that the demo opened counts only once the user has pressed a key in it.
func (p *presenter) clockPaused() bool {
	inOverlay := len(p.overlays) > 0 && !p.viewOpened.After(p.lastPress)
	return p.paused || p.prefixed || p.focused != nil || p.slot.scroll != nil || inOverlay
}

func (p *presenter) advanceClock() tea.Cmd {
	if p.scene.Rest > 0 && !p.clockPaused() {
		p.rested += demoTick
		if p.rested >= p.scene.Rest {
			p.cue(control.NextScene)
		}
	}
	return p.after(demoTick, p.advanceClock)
}

// caption keeps its height from step to step, so that the terminal keeps its size.
func (p *presenter) caption(width int) []string {
	const barWidth, longestCaption = 12, 124
	t := p.theme
	scene := p.scene
	progress := t.dim.Render(strings.Repeat("─", barWidth))
	switch {
	case scene.Scorecard != nil:
		progress = t.dim.Render("the end")
	case p.clockPaused():
		progress = t.warn.Render("‖ demo paused")
	case scene.Rest > 0:
		done := min(int(barWidth*p.rested/scene.Rest), barWidth)
		progress = t.accent.Render(strings.Repeat("━", done)) + t.dim.Render(strings.Repeat("─", barWidth-done))
	}
	heading := p.spread(" "+t.badge.Render("Scripted demo")+" "+t.bold.Render(scene.Title),
		progress+t.dim.Render(fmt.Sprintf("  %d/%d ", scene.Step, scene.Steps)), width)
	lines := make([]string, 1+longestCaption/max(width-2, 40))
	copy(lines, wrap(scene.Caption, width-2))
	for i := range lines {
		lines[i] = " " + lines[i]
	}
	return slices.Insert(lines, 0, heading)
}
