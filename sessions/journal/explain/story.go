package explain

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"atelier/sessions/control"
	"atelier/sessions/event"
	"atelier/sessions/lazy"
)

const storyLabel = "Story"

// Story is what led to an event.
type Story struct {
	Request control.Request
	// Call is the event's Cause with its Text, or the event itself if that is a call. Its Seq is 0 if the journal no longer has it.
	Call event.Event
}

// Of tells the story of an event. It has no paragraph for one that belongs to no turn.
func (s Story) Of(e event.Event) []control.Paragraph {
	var x explanation
	switch {
	case e.Kind == event.Turn:
		x.add(storyLabel, s.asked())
	case e.Kind == event.Tool:
		x.add(storyLabel, s.asked(), s.ran())
	case e.Turn == 0 && e.Cause == 0 || !e.IsEffect():
	case e.Cause == 0:
		x.add(storyLabel, "No tool call is known to have caused this.")
	case s.Call.Seq == 0:
		x.add(storyLabel, fmt.Sprintf("The journal no longer has its tool call, #%d.", e.Cause))
	case e.Guess:
		x.add(storyLabel, "A guess: this is only the likeliest tool call.", s.asked(), s.ran(), "Then "+deed(e))
	default:
		x.add(storyLabel, s.asked(), s.ran(), "Then "+deed(e))
	}
	return x.Paragraphs
}

// WithStory puts a story after the facts of an explanation, and before its advice.
func WithStory(why control.Explanation, story []control.Paragraph) control.Explanation {
	at := slices.IndexFunc(why.Paragraphs, func(p control.Paragraph) bool { return p.Label == "Fix" })
	if at < 0 {
		at = len(why.Paragraphs)
	}
	why.Paragraphs = slices.Insert(why.Paragraphs, at, story...)
	return why
}

func (s Story) asked() string {
	if s.Request.Text == "" {
		return ""
	}
	return s.Request.Label() + ": " + s.Request.Text
}

func (s Story) ran() string {
	who := "The agent"
	if s.Call.Cause != 0 {
		who = "A subagent"
	}
	return fmt.Sprintf("%s ran: %s (#%d)", who, words(s.Call.Call, s.Call.Text), s.Call.Seq)
}

func deed(e event.Event) string {
	switch e.Kind {
	case event.Change:
		return words(e.Target, "was", e.Action)
	case event.Session:
		return "it started " + program(e)
	case event.Egress:
		withoutQuery, _, _ := strings.Cut(e.Path, "?") // it may hold a token that the call's summary masks
		return words(actor(e), "tried", cmp.Or(e.Method, e.Protocol), e.Target+withoutQuery)
	}
	return words(actor(e), "tried", cmp.Or(e.Attempt(), e.Reason))
}

func program(e event.Event) string {
	if e.Exe == "" {
		return "a program"
	}
	return path.Base(e.Exe)
}

var installing = lazy.Regexp(`^(?:\S*\b(?:env|node) )*(?:\S*/)?(npm|pnpm|yarn|bun)(?:-cli\.js|\.c?js)? (?:install|i|ci|add|rebuild)\b`)

// actor names the process of an event. An installer starts git for itself, and all else for a package.
func actor(e event.Event) string {
	name := program(e)
	if strings.HasPrefix(name, "git") || installing().MatchString(strings.Join(e.Command, " ")) {
		return name
	}
	for _, parent := range e.Parents {
		if found := installing().FindStringSubmatch(parent); found != nil {
			return fmt.Sprintf("%s's install script (%s)", found[1], name)
		}
	}
	return name
}
