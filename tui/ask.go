package tui

import (
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/kballard/go-shellquote"

	"atelier/sessions/control"
	"atelier/sessions/escape"
	"atelier/sessions/event"
)

// A question takes no key until the user opens it. Its keys are capitals that mean nothing after
// the prefix, so neither typing on nor a slip of the hand answers it.

func (p *egressPane) addQuestions() {
	waiting := func() bool { return len(p.gateway.Questions) > 0 }
	p.bind(binding{keys: "e", hint: "egress", help: "Answer the oldest question, or go to the Egress pane", run: func() tea.Cmd {
		if waiting() && !p.Watch {
			return p.openQuestion(p.gateway.Questions[0])
		}
		p.focus(p.list)
		return nil
	}})
	p.addSegment(90, func() string {
		if !waiting() {
			return ""
		}
		return p.theme.warnBadge.Render(fmt.Sprint(len(p.gateway.Questions), " waiting for you"))
	})
}

func secondsLeft(q control.Question) string {
	return fmt.Sprintf("%.0f s left", max(time.Until(q.Expires).Seconds(), 0))
}

// questionLines lists the oldest questions. Nothing that comes later can move them.
func (p *egressPane) questionLines(width, height int) (lines []string) {
	t, questions := p.theme, p.gateway.Questions
	if len(questions) == 0 {
		return nil
	}
	shown := min(len(questions), max(height/2-1, 1))
	for _, q := range questions[:shown] {
		right := t.dim.Render(p.cut(process(q.Attempt), 10)) + " " + t.warn.Render(secondsLeft(q)) + " "
		lines = append(lines, p.spread(" "+t.warn.Bold(true).Render("? ")+p.destination(q.Attempt), right, width))
	}
	hint := t.key.Render(p.Prefix+" e") + " answers"
	if p.Watch {
		hint = t.dim.Render("waiting for the owner")
	}
	if shown < len(questions) {
		hint += t.dim.Render(fmt.Sprintf(" · %d more", len(questions)-shown))
	}
	lines = append(lines, "   "+hint)
	return lines[:max(min(len(lines), height), 0)]
}

// openQuestion shows one request. Whatever else arrives or leaves, the keys answer for that one.
func (p *egressPane) openQuestion(q control.Question) tea.Cmd {
	t, attempt := p.theme, q.Attempt
	remedy := control.RemedyFor(attempt)
	choices, chosen := control.RuleChoices(attempt), 0
	waits := func() bool {
		return slices.ContainsFunc(p.gateway.Questions, func(other control.Question) bool { return other.ID == q.ID })
	}
	// A tool is offered with every request, so a yes for one would bring the question straight back.
	onlyOnce := func() bool { return waits() && !isAnyAddress(attempt) }
	byRule := func() bool { return !q.EachTime && len(choices) > 0 }
	o := &overlay{title: "Allow " + escape.Line(attempt.Target) + "?"}
	if isAnyAddress(attempt) {
		o.title = "Let the model's vendor fetch any address?"
	}
	closing := func(run func() tea.Cmd) func() tea.Cmd { return func() tea.Cmd { p.close(o); return run() } }
	answer := func(decision control.Decision) func() tea.Cmd {
		return closing(func() tea.Cmd {
			return call(p.app, control.Answer.Call, control.AnswerRequest{ID: q.ID, Decision: decision, By: p.Name}, nil)
		})
	}
	session := binding{keys: "S", hint: "session", help: "For this session", when: byRule,
		run: closing(func() tea.Cmd { return p.allow(choices[chosen].Rule, attempt.Session, q.ID) })}
	always := binding{keys: "A", hint: "always", help: "Always, in this project", when: byRule,
		run: closing(func() tea.Cmd { return p.confirmAlways(choices[chosen].Rule, q.ID) })}
	if remedy.Registry != "" {
		session.when, session.run = func() bool { return !remedy.Restart }, closing(func() tea.Cmd { return p.openRegistry(attempt, false, q.ID) })
		always.when, always.run = nil, closing(func() tea.Cmd { return p.confirmRegistry(attempt, q.ID) })
	}
	o.keys = []binding{
		{keys: "O", hint: "once", help: "Once: this request alone", when: onlyOnce, run: answer(control.Once)},
		session, always,
		{keys: "N", hint: "no", help: "No; it is told to carry on without it", when: waits, run: answer(control.No)},
		{keys: "R", hint: "other rule", when: func() bool { return byRule() && len(choices) > 1 }, run: do(func() { chosen = (chosen + 1) % len(choices) })},
	}
	o.note = func() string {
		if !waits() {
			return t.bad.Render("no longer waiting")
		}
		return t.warn.Render(secondsLeft(q))
	}
	o.view = func(width, _ int) []string {
		lines := slices.Concat([]string{""}, p.whoWantsWhat(attempt, width))
		if isAnyAddress(attempt) {
			lines = append(lines, p.field("Risk", "The vendor can then be sent anywhere, also where your deny rules would stop the cage.", width)...)
		}
		if q.Behind > 0 {
			lines = append(lines, p.field("Behind it", fmt.Sprint(q.Behind, " more for the same place"), width)...)
		}
		if remedy.Registry != "" {
			lines = append(lines, p.field("Rule", "--registry "+remedy.Registry+"  (reads of packages alone)", width)...)
		}
		if remedy.Restart {
			lines = append(lines, p.field("", "Start the session again with that flag, which points its tools at your registry.", width)...)
		}
		if byRule() {
			o.keys[len(o.keys)-1].help = "Change the rule to: " + choices[(chosen+1)%len(choices)].Scope
			lines = append(lines, p.field("Rule", choices[chosen].Rule+"  ("+choices[chosen].Scope+")", width)...)
		}
		lines = append(lines, "")
		for _, key := range o.keys {
			if key.applies() {
				lines = append(lines, t.key.Render(fmt.Sprintf("%-4s", key.keys))+key.help)
			}
		}
		return append(lines, "")
	}
	return p.open(o)
}

// whoWantsWhat starts with what the host knows. The program and command are the guest's word.
func (p *egressPane) whoWantsWhat(e event.Event, width int) []string {
	session, _ := p.session(e.Session)
	request := e.Protocol + "://" + e.Target + e.Path
	if e.Method == "" {
		request += ", passed on unread"
	}
	if request = strings.TrimSpace(e.Method + " " + request); isAnyAddress(e) {
		request = ""
	}
	command := p.field("Command", shellquote.Join(e.Command...), width)
	if len(command) > 2 {
		command = []string{command[0], p.cut(command[1]+" …", width)}
	}
	return slices.Concat(
		p.field("Request", request, width), p.field("To", e.Args, width),
		p.field("From", strings.TrimSpace(fmt.Sprintf("%s in session %s %s", e.Exe, e.Session, session.Name)), width),
		command)
}

func isAnyAddress(e event.Event) bool { return strings.HasPrefix(e.Target, event.AnyAddress+":") }

func (p *egressPane) confirmAlways(rule string, question uint64) tea.Cmd {
	shown := p.theme.bold.Render(escape.Line(rule))
	return p.ask("Always allow it?", []string{"This allows " + shown + " for every session of this project, until you remove it."},
		binding{keys: "Y", hint: "always", help: "Allow it always", run: func() tea.Cmd { return p.allow(rule, "", question) }})
}

// allow adds a rule, which releases what it covers. If that is not the
// question's own request, the request is refused rather than left to wait.
func (p *egressPane) allow(rule, session string, question uint64) tea.Cmd {
	request := control.AnswerRequest{ID: question, Decision: control.ForSession, Rule: rule, Session: session, By: p.Name}
	if session == "" {
		request.Decision = control.Always
	}
	return call(p.app, control.Answer.Call, request, func(control.Nothing) tea.Cmd { return p.say("Allowed " + rule) })
}

// rowKeys allow what the selected row was denied.
func (p *egressPane) rowKeys() []binding {
	denied := func() bool { r := p.list.selected(); return r != nil && r.Verdict == event.Deny }
	allow := func(always bool) func() tea.Cmd {
		return func() tea.Cmd {
			e := p.list.selected().Event
			remedy := control.RemedyFor(e)
			switch session, listed := p.session(e.Session); {
			case e.DenyRule:
				return p.refuse("A deny rule outranks any allow; " + p.Prefix + " E lists the rules, and removes them")
			case !control.Allowable(e):
				return p.refuse("No rule would help: " + e.Reason)
			case remedy.EachTime:
				return p.refuse("This is a question each time; have the session try again")
			case remedy.Registry != "" && (always || !listed || session.State == control.Exited || remedy.Restart):
				return p.confirmRegistry(e, 0)
			case remedy.Registry != "":
				return p.openRegistry(e, false, 0)
			case remedy.Rule == "":
				return p.refuse("No rule can name just this; " + p.Prefix + " E adds one of your own")
			case always || !listed || session.State == control.Exited:
				return p.confirmAlways(remedy.Rule, 0)
			}
			return p.allow(remedy.Rule, e.Session, 0)
		}
	}
	return []binding{
		{keys: "S", hint: "allow", help: "Allow it for its session, by the narrowest rule", decides: true, when: denied, run: allow(false)},
		{keys: "A", hint: "always", help: "Allow it always, in this project", decides: true, when: denied, run: allow(true)},
	}
}
