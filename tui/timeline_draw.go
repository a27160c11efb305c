package tui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/kballard/go-shellquote"

	"atelier/sessions/control"
	"atelier/sessions/escape"
	"atelier/sessions/event"
)

func (v *timelineView) title() string {
	session, _ := v.session(v.timeline.Session)
	return escape.Line(strings.TrimSpace("Timeline of session " + v.timeline.Session + " " + session.Name))
}

func (v *timelineView) note() string {
	t := v.theme
	notes := []string{v.filterNote(v.filter)}
	if v.onlyDenials {
		notes = append(notes, t.warn.Render("only denials"))
	}
	switch {
	case !v.timeline.Ended.IsZero():
		notes = append(notes, t.dim.Render("ended "+strings.TrimSpace(clock(v.timeline.Ended))))
	case v.isLive() && v.following:
		notes = append(notes, t.good.Render("following"))
	}
	// The border drops a note that does not fit, so the tokens give way first.
	const cornersAndGaps = 8
	note := t.join(append(notes, v.tokenUse(v.timeline.Tokens))...)
	if v.measure(v.menu.title+note)+cornersAndGaps > v.width {
		return t.join(notes...)
	}
	return note
}

// view has the list, and below it the selected row in full.
func (v *timelineView) view(width, height int) []string {
	var lines []string
	if v.timeline.Unread > 0 {
		unread := english.Plural(v.timeline.Unread, "response", "") + " of the model's could not be read, so calls may be missing"
		lines = append(lines, " "+v.theme.warn.Render("! "+unread))
	}
	lines = append(lines, v.aboutLines(width, height)...)
	room := max(height-len(lines), 0)
	v.revealOpened(room - 1)
	v.menu.columns = v.columns(width - 1)
	list := v.menu.draw(width, room)
	return slices.Concat(list, make([]string, max(room-len(list), 0)), lines)
}

// revealOpened scrolls to what is within a row that has just been opened, as far as that row stays on show.
func (v *timelineView) revealOpened(height int) {
	p := &v.menu.position
	if !v.reveal || p.selected >= len(v.rows) {
		return
	}
	end := p.selected + 1
	for end < len(v.rows) && v.rows[end].depth > v.rows[p.selected].depth {
		end++
	}
	p.first = max(p.first, end-height)
	v.reveal = v.readingEffects
}

// columns all have a width of their own, so that nothing moves as rows open.
func (v *timelineView) columns(width int) []column[*timelineRow] {
	const gap, allFrom, widestText = 2, 105, 130
	t := v.theme
	counter := func(head string, from int, text func(*timelineRow) string) column[*timelineRow] {
		return column[*timelineRow]{head: head, width: len(head), from: from, text: func(r *timelineRow) string { return v.alignRight(text(r), len(head)) }}
	}
	counters := []column[*timelineRow]{
		counter("CMDS", allFrom, func(r *timelineRow) string { return countOrNone(t.dim, r.total.Commands) }),
		counter("REQS", allFrom, func(r *timelineRow) string { return countOrNone(t.dim, r.total.Requests) }),
		counter("EDITS", 60, func(r *timelineRow) string { return countOrNone(t.info, r.total.Files) }),
		counter("DENIED", 40, func(r *timelineRow) string { return countOrNone(t.bad, r.total.Denials) }),
		counter("TOKENS", allFrom, func(r *timelineRow) string {
			if r.key.kind != turnRow {
				return ""
			}
			return v.tokenTotal(r.turn.Tokens)
		}),
	}
	when := column[*timelineRow]{head: "TIME", width: 8, text: func(r *timelineRow) string {
		return choose(r.time.IsZero(), "", t.dim.Render(clock(r.time)))
	}}
	room := width - when.width - gap
	for _, c := range counters {
		if width >= c.from {
			room -= c.width + gap
		}
	}
	room = clamp(room, 1, widestText)
	what := column[*timelineRow]{head: "TURN, CALL OR EVENT", width: room, text: func(r *timelineRow) string { return v.treeCell(r, room) }}
	return append([]column[*timelineRow]{when, what}, counters...)
}

// treeCell never cuts what ends a row: its outcome, and the mark of a guess.
func (v *timelineView) treeCell(r *timelineRow, width int) string {
	const deepest = 6
	lead := strings.Repeat("  ", min(r.depth, deepest))
	switch {
	case v.isUnfolded(r):
		lead += v.theme.accent.Render("▾ ")
	case r.opens():
		lead += v.theme.accent.Render("▸ ")
	default:
		lead += "  "
	}
	text, end := v.rowText(r)
	room := max(width-v.measure(lead+end), 1)
	if r.effect != nil && (r.effect.Kind == event.Denial || r.effect.Kind == event.Change) {
		text = v.shortenMiddle(text, room)
	}
	return lead + v.cut(text, room) + end
}

func (v *timelineView) rowText(r *timelineRow) (text, end string) {
	t := v.theme
	switch r.key.kind {
	case turnRow:
		return v.turnText(r.turn), ""
	case untiedRow:
		return t.dim.Render("Tied to no call"), ""
	case remarkRow:
		return t.dim.Render(escape.Line(r.remark)), ""
	case callRow:
		if r.total.Guesses > 0 {
			end = " " + t.warn.Render("("+english.Plural(r.total.Guesses, "guess", "guesses")+")")
		}
		return t.accent.Render(r.call.Name) + " " + r.call.Summary, end
	}
	const longestOutcome = 16
	text, end = v.effectText(r.effect)
	end = v.cut(end, longestOutcome) + t.dim.Render(repeats(r.effect))
	if r.effect.Guess {
		end += " " + t.warn.Render("(guess)")
	}
	return text, end
}

func (v *timelineView) turnText(turn *control.Turn) string {
	t := v.theme
	switch {
	case turn.Seq != 0:
		return t.dim.Render(fmt.Sprint(turn.Number, " ")) + v.requestText(turn.Request)
	case len(v.timeline.Turns) > 1:
		return t.dim.Render("Before the first request")
	}
	return t.dim.Render("No request to an agent was seen")
}

func (v *timelineView) effectText(r *eventRow) (text, end string) {
	t := v.theme
	switch {
	case r.Flood:
		return choose(isRefusal(r.Event), t.bad.Render("✗ "), "· ") + t.dim.Render(escape.Line(string(r.Kind)+" events, "+r.Reason)), ""
	case r.Kind == event.Egress:
		sign, outcome := v.egress.outcome(r.Event)
		return sign + " " + v.egress.foldedDestination(r), choose(outcome == "", "", "  "+outcome)
	case r.Kind == event.Denial:
		return t.bad.Render("✗ ") + attemptText(r.Event), "  " + t.bad.Render(escape.Line(string(r.Layer)))
	case r.Kind == event.Change:
		return t.info.Render("± ") + escape.Line(r.Target), "  " + t.info.Render(escape.Line(r.Action))
	}
	return t.dim.Render("$ ") + escape.Line(cmp.Or(shellquote.Join(r.Command...), r.Exe)), ""
}

// aboutLines are as many for every row, so that the list keeps still.
func (v *timelineView) aboutLines(width, height int) []string {
	const textRows, leastHeight = 2, 12
	r, exists := v.menu.selected()
	if !exists || height < leastHeight {
		return nil
	}
	text, end := v.rowText(r)
	lines := []string{v.theme.dim.Render(strings.Repeat("─", width))}
	for _, line := range hang(text+end, width-1, textRows) {
		lines = append(lines, " "+line)
	}
	lines = append(lines, " "+v.facts(r))
	return append(lines, make([]string, textRows+2-len(lines))...)
}

// facts has what a row has no room for.
func (v *timelineView) facts(r *timelineRow) string {
	t := v.theme
	var facts []string
	add := func(text string) { facts = append(facts, choose(text == "", "", t.dim.Render(text))) }
	if r.seq() != 0 {
		add(fmt.Sprint("#", r.seq()))
	}
	switch {
	case r.effect != nil && r.effect.Guess:
		facts = append(facts, t.warn.Render("only the likeliest call"))
	case r.key.kind == untiedRow, r.effect != nil && r.parent.call == nil:
		add("no call is known to have caused this")
	case r.key.kind == turnRow:
		add(r.turn.Model)
		facts = append(facts, v.tokenUse(r.turn.Tokens))
		add(counted(len(r.turn.Calls), "call"))
	case r.call != nil && r.call.Parent != 0:
		add(fmt.Sprint("by the subagent of #", r.call.Parent))
	}
	if r.effect != nil {
		if call := r.parent.call; call != nil { // its row may have scrolled away
			add(fmt.Sprintf("from %s #%d", v.cut(call.Name, 20), call.Seq))
		}
		add(process(r.effect.Event))
		if r.effect.Kind == event.Egress {
			add(escape.Line(v.egress.caption(r.effect, 0, true)))
		}
	}
	add(counted(r.total.Commands, "command"))
	add(counted(r.total.Requests, "request"))
	add(counted(r.total.Files, "edit"))
	add(counted(r.total.Denials, "denial"))
	return t.join(facts...)
}

func counted(n int, thing string) string { return choose(n == 0, "", english.Plural(n, thing, "")) }
