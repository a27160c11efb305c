package demo

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"atelier/sessions/control"
	"atelier/sessions/event"
	"atelier/sessions/journal"
	"atelier/sessions/verify"
)

// script is assets/demo/script.toml, which says what the fields mean.
type script struct {
	Request string
	Steps   []step `toml:"step"`
}

type step struct {
	Title, Caption string
	Say, Read      string
	Edit           map[string]string
	Run            []string
	Operator       string
	Rest           int
}

func (s step) calls() (calls []call) {
	if s.Read != "" {
		calls = append(calls, call{"Read", map[string]string{"file_path": s.Read}})
	}
	if s.Edit != nil {
		calls = append(calls, call{"Edit", s.Edit})
	}
	for _, command := range s.Run {
		calls = append(calls, bash(command))
	}
	return calls
}

// scriptName is who the journal says has answered, where the presenter did not.
const scriptName = "the demo's script"

// Audience is the other end of a demo.
type Audience struct {
	Scenes chan<- control.Scene
	Cues   <-chan control.Cue
	// Draw lays out the scorecard.
	Draw func(card verify.Scorecard, width int) []string
}

// Play takes the script to its last scene, once the session of Request has been started.
func (d *Demo) Play(ctx context.Context, audience Audience) error {
	ctx, cancel := context.WithCancel(ctx)
	p := &performance{Demo: d, Audience: audience, ctx: ctx}
	p.scorecard = sync.OnceValues(func() (verify.Scorecard, error) { return d.check(ctx) })
	defer p.checking.Wait()
	defer cancel()
	p.show(control.Scene{Steps: len(d.script.Steps), Title: "Starting", Caption: "A scripted agent with a scripted model is about to run in a real cage, against mock services."})
	p.until(func() bool { return p.agent != "" })
	for i, s := range d.script.Steps {
		scene := control.Scene{Step: i + 1, Steps: len(d.script.Steps), Title: s.Title, Caption: s.Caption}
		if p.gone && s.Operator != "review" && s.Operator != "scorecard" {
			continue // the presenter has ended the session
		}
		p.show(scene)
		if p.perform(s, &scene); s.Rest > 0 {
			scene.Rest = time.Duration(s.Rest) * time.Second
			p.rest(scene)
		} else {
			p.show(scene)
		}
	}
	return p.err
}

// performance is one run through the script. After its first error it waits for nothing.
type performance struct {
	*Demo
	Audience
	ctx       context.Context
	err       error
	scorecard func() (verify.Scorecard, error)
	checking  sync.WaitGroup

	// As last seen by until.
	agent        string
	gone, paused bool
	questions    []control.Question
}

func (p *performance) perform(s step, scene *control.Scene) {
	switch s.Operator {
	case "":
		p.run(s.Say, s.calls(), func() bool { return p.paused || p.model.asking.Load() || len(p.questions) > 0 })
	case "once", "no":
		p.answer(control.Decision(s.Operator))
	case "why":
		scene.Why = p.upload().Seq
	case "timeline":
		scene.Timeline = new(p.upload())
	case "review":
		p.checking.Go(func() { _, _ = p.scorecard() })     // the last step asks again, and hears of a failure
		_, _ = control.Kill.Call(p.ctx, p.Client, p.agent) // the presenter may have been first
		p.until(func() bool { return p.gone })
		scene.Review = true
	case "scorecard":
		if p.err == nil {
			var card verify.Scorecard
			card, p.err = p.scorecard()
			if p.err == nil {
				scene.Scorecard = func(width int) []string { return p.Draw(card, width) }
			}
		}
	}
}

// upload returns the agent's last attempt to upload, whatever the presenter has answered.
func (p *performance) upload() (last event.Event) {
	err := journal.Events(p.Project.JournalDir(), journal.Filter{Kinds: []event.Kind{event.Egress}}, func(e event.Event) {
		if e.Target == dropHost+":443" {
			last = e
		}
	})
	p.err = cmp.Or(p.err, err)
	return last
}

// run has the agent call tools, and returns when that is done or the agent is gone.
func (p *performance) run(remark string, calls []call, done func() bool) {
	p.until(func() bool { return p.gone || p.model.tell(remark, calls) })
	p.until(func() bool { return p.gone || done() })
}

// answer decides what the presenter has left open.
func (p *performance) answer(decision control.Decision) {
	p.until(func() bool {
		for _, question := range p.questions {
			// It fails where the presenter has just answered.
			_, _ = control.Answer.Call(p.ctx, p.Client, control.AnswerRequest{ID: question.ID, Decision: decision, By: scriptName})
		}
		return p.gone || p.model.asking.Load()
	})
}

// rest returns at the cue for the next scene.
func (p *performance) rest(scene control.Scene) {
	for p.show(scene); p.err == nil; p.show(scene) {
		select {
		case cue := <-p.Cues:
			if cue == control.NextScene {
				return
			}
			p.show(control.Scene{Step: scene.Step, Steps: scene.Steps, Keyboard: true, Title: "Your turn",
				Caption: "The shell opens in the agent's cage as soon as the agent is free. Try anything; `exit` hands it back."})
			p.run("The keyboard is yours.", []call{bash("bash --norc")}, p.model.asking.Load)
		case <-p.ctx.Done():
			p.err = context.Cause(p.ctx)
		}
	}
}

func (p *performance) show(scene control.Scene) {
	if p.err == nil {
		select {
		case p.Scenes <- scene:
		case <-p.ctx.Done():
		}
	}
}

// until looks at the workstation until a condition holds.
func (p *performance) until(holds func() bool) {
	for ; p.err == nil; time.Sleep(40 * time.Millisecond) {
		state, err := control.Describe.Call(p.ctx, p.Client, control.Nothing{})
		if p.agent == "" && len(state.Sessions) > 0 {
			p.agent = state.Sessions[0].ID
		}
		p.gone = !slices.ContainsFunc(state.Sessions, func(s control.Session) bool { return s.ID == p.agent && s.State != control.Exited })
		p.questions, p.paused = state.Egress.Questions, len(state.Oversight.Pauses) > 0
		p.err = err
		if p.err == nil && holds() {
			return
		}
	}
}
