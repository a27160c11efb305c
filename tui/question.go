package tui

import (
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/dustin/go-humanize/english"
	"github.com/kballard/go-shellquote"

	"atelier/sessions/control"
	"atelier/sessions/escape"
	"atelier/sessions/event"
)

func (p *egressPane) questions() []control.Question { return p.state.Egress.Questions }

func (p *egressPane) waitingSegment() segment {
	if len(p.questions()) == 0 {
		return segment{}
	}
	count := len(p.questions())
	return segment{p.theme.warnBadge.Render(english.Plural(count, "question", "") + " for " + choose(p.Watch, "the owner", "you")), p.theme.warnBadge.Render(fmt.Sprint("? ", count))}
}

func (p *egressPane) canAnswer() bool { return len(p.questions()) > 0 && !p.Watch }

func (p *egressPane) answerOrFocus() tea.Cmd {
	if p.canAnswer() {
		return p.openQuestion(p.questions()[0])
	}
	p.focus(p.list)
	return nil
}

// standing says for how long a question can be answered, or has been waiting.
func standing(q control.Question) string {
	switch {
	case q.GaveUp:
		return "gave up"
	case q.Expires.IsZero() && time.Since(q.Asked) < time.Minute:
		return "waits"
	case q.Expires.IsZero():
		return fmt.Sprintf("waits %d min", int(time.Since(q.Asked).Minutes()))
	}
	return fmt.Sprintf("%.0f s left", max(time.Until(q.Expires).Seconds(), 0))
}

// questionLines lists the oldest questions, so that a flood of later ones cannot move them.
func (p *egressPane) questionLines(width, height int) (lines []string) {
	t := p.theme
	questions := p.questions()
	if len(questions) == 0 {
		return nil
	}
	shown := clamp(height/2-1, 1, len(questions))
	for _, q := range questions[:shown] {
		right := t.dim.Render(p.cut(process(q.Attempt), 10)) + " " + t.warn.Render(standing(q)) + " "
		wish := p.destination(q.Attempt)
		if q.Packages != nil {
			wish = "install " + escape.Line(strings.Join(q.Packages, " "))
		}
		lines = append(lines, p.spread(" "+p.list.sessionTag(q.Attempt.Session)+t.warn.Bold(true).Render("? ")+wish, right, width))
	}
	hint := t.key.Render(p.Prefix+" e") + " answers"
	if p.Watch {
		hint = t.dim.Render("waiting for the owner")
	}
	if shown < len(questions) {
		hint += t.dim.Render(fmt.Sprintf(" · %d more", len(questions)-shown))
	}
	lines = append(lines, strings.Repeat(" ", 3+p.measure(p.list.sessionTag(questions[0].Attempt.Session)))+hint)
	return lines[:clamp(height, 0, len(lines))]
}

// questionView shows one waiting request. Whatever else arrives or leaves, its keys answer that one.
//
// It opens only at the user's wish. Its keys are capitals that mean nothing after the prefix, so
// neither typing on nor a slip of the hand answers a question.
type questionView struct {
	*app
	overlay *overlay
	asked   control.Question
	remedy  event.Remedy
	// rules are those that would allow the request, and chosen is the one on show.
	rules  []control.RuleChoice
	chosen int
}

func (a *app) openQuestion(q control.Question) tea.Cmd {
	if q.Packages != nil {
		return a.askPackages(q)
	}
	v := &questionView{app: a, asked: q, remedy: control.RemedyFor(q.Attempt)}
	if !q.EachTime {
		v.rules = control.RuleChoices(q.Attempt)
	}
	v.overlay = &overlay{title: "Allow " + escape.Line(q.Attempt.Target) + "?", note: v.note, view: v.view, leaveHint: "later"}
	if isAnyAddress(q.Attempt) {
		v.overlay.title = "Let the model's vendor fetch any address?"
	}
	v.overlay.keys = v.keys()
	return a.open(v.overlay)
}

func (v *questionView) keys() []binding {
	answer := func(decision control.Decision) func() tea.Cmd { return v.closing(v.overlay, with(v.decide, decision)) }
	// The vendor's fetch tool comes with every request, so a yes for one would only bring the question back.
	once := func() bool { return v.isWaiting() && !isAnyAddress(v.asked.Attempt) }
	always := func() bool { return len(v.rules) > 0 || v.remedy.Registry != "" }
	forSession := func() bool { return always() && !v.remedy.Restart }
	const gone, noRule = "That request is no longer waiting", "No rule can cover this; it is a question each time"
	notOnce, notForSession := gone, noRule
	if isAnyAddress(v.asked.Attempt) {
		notOnce = "Every request to the model would ask again"
	}
	if v.remedy.Restart {
		notForSession = "Only a new session can use that registry"
	}
	keys := []binding{
		{keys: "O", hint: "once", help: "Once: this request alone", when: once, whyNot: notOnce, run: answer(control.Once)},
		{keys: "S", hint: "session", help: "For this session", when: forSession, whyNot: notForSession, run: answer(control.ForSession)},
		{keys: "A", hint: "always", help: "Always, in this project", when: always, whyNot: noRule, run: answer(control.Always)},
		{keys: "N", hint: "no", help: "No; it is told to carry on without it", when: v.isWaiting, whyNot: gone, run: answer(control.No)},
	}
	if len(v.rules) > 1 {
		next := (v.chosen + 1) % len(v.rules)
		keys = append(keys, binding{keys: "R", hint: "other rule", help: "Change the rule to: " + v.rules[next].Scope, run: do(func() {
			v.chosen = next
			v.overlay.keys = v.keys()
		})})
	}
	return keys
}

func (v *questionView) decide(decision control.Decision) tea.Cmd {
	answer := answer{question: v.asked.ID, decision: decision}
	if now, _ := v.current(); now.GaveUp && decision != control.No {
		answer.late = now.Attempt.Session
	}
	if decision == control.ForSession || decision == control.Always {
		answer.session = v.asked.Attempt.Session
		answer.remedy = v.remedy
		if len(v.rules) > 0 {
			answer.remedy.Rule = v.rules[v.chosen].Rule
		}
	}
	return v.giveAnswer(answer)
}

// current returns the question as it is now: its program may have given up since it was opened.
func (v *questionView) current() (control.Question, bool) {
	return find(v.state.Egress.Questions, func(q control.Question) bool { return q.ID == v.asked.ID })
}

func (v *questionView) isWaiting() bool {
	_, listed := v.current()
	return listed
}

func (v *questionView) note() string {
	now, listed := v.current()
	if !listed {
		return v.theme.bad.Render("no longer waiting")
	}
	return v.theme.warn.Render(standing(now))
}

// view has what the host has seen itself first. The program, the command and so the story rest on what the guest claims.
func (v *questionView) view(width, height int) []string {
	blank := []string{""}
	facts := slices.Concat(blank, v.requestLines(width), v.claimLines(width))
	var keys []string
	for _, key := range v.overlay.keys {
		if key.applies() {
			keys = append(keys, v.theme.key.Render(fmt.Sprintf("%-4s", key.keys))+key.help)
		}
	}
	return v.withStory(v.asked, facts, slices.Concat(v.ruleLines(width), blank, keys, blank), width, height)
}

func (v *questionView) requestLines(width int) (lines []string) {
	add := func(label, value string) { lines = append(lines, v.field(label, value, width)...) }
	e := v.asked.Attempt
	add("Request", describeRequest(e))
	add("To", e.Args)
	if isAnyAddress(e) {
		add("Risk", "The vendor can then be sent anywhere, also where your deny rules would stop the cage.")
	}
	if now, _ := v.current(); now.GaveUp {
		add("Late", "The program has given up. Once covers the same request for five minutes.")
	}
	if v.remedy.Unread != "" {
		add("Whole web", "That rule is off: your "+v.remedy.Unread+" settings cannot be read, so this host could be your registry.")
	}
	if v.asked.Behind > 0 {
		add("Behind it", fmt.Sprint(v.asked.Behind, " more for the same place"))
	}
	return lines
}

func (v *questionView) claimLines(width int) []string {
	e := v.asked.Attempt
	session, _ := v.session(e.Session)
	from := strings.TrimSpace(fmt.Sprintf("%s in session %s %s", e.Exe, e.Session, session.Name))
	command := v.field("Command", shellquote.Join(e.Command...), width)
	if len(command) > 2 {
		command = []string{command[0], v.cut(command[1]+" …", width)}
	}
	return slices.Concat(v.field("From", from, width), command)
}

func (v *questionView) ruleLines(width int) (lines []string) {
	add := func(label, value string) { lines = append(lines, v.field(label, value, width)...) }
	if v.remedy.Registry != "" {
		add("Rule", "--registry "+v.remedy.Registry+"  (reads of packages alone)")
	}
	if v.remedy.Restart {
		add("", "Start the session again with that flag, which points its tools at your registry.")
	}
	if len(v.rules) > 0 {
		add("Rule", v.rules[v.chosen].Rule+"  ("+v.rules[v.chosen].Scope+")")
	}
	return lines
}

func describeRequest(e event.Event) string {
	address := e.Protocol + "://" + e.Target + e.Path
	switch {
	case isAnyAddress(e):
		return ""
	case e.Method == "":
		return address + ", passed on unread"
	}
	return e.Method + " " + address
}

func isAnyAddress(e event.Event) bool { return strings.HasPrefix(e.Target, event.AnyAddress+":") }
