package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"atelier/sessions/event"
)

// Summary is e in one line, without its time, session and process. It is not escaped.
func Summary(e event.Event) string {
	switch {
	case e.Flood:
		return words(e.Action, string(e.Verdict), string(e.Layer), "("+e.Reason+")")
	case e.Action == event.Lost:
		return "dropped by the guest: too many at once"
	case e.Kind == event.Denial:
		return words(string(e.Layer)+":", cmp.Or(e.Attempt(), e.Reason))
	case e.Kind == event.Egress:
		return words(string(e.Verdict), e.Action, cmp.Or(e.Method, e.Protocol), e.Target+e.Path)
	case e.Kind == event.Turn:
		if e.Action == event.Typed {
			return words("typed by you:", cmp.Or(e.Text, "a request"))
		}
		return words("claimed by the agent:", cmp.Or(e.Text, "a request"))
	case e.Kind == event.Tool:
		return words(e.Call, e.Text)
	case e.Kind == event.Usage:
		return words(e.Action, e.Model, fmt.Sprintf("%d tokens in, %d out", e.Tokens.Input, e.Tokens.Output))
	case e.Kind == event.Alert:
		return cmp.Or(e.Reason, e.Action)
	case e.Kind == event.Session && e.ExitCode != nil:
		return words(e.Action, fmt.Sprint(*e.ExitCode), e.Reason)
	case e.Kind == event.Session:
		return words(e.Action, CommandLine(e.Command), e.Reason)
	case e.By != "":
		return words(e.Action, string(e.Verdict), e.Target, e.Rule, e.Reason, "(by "+e.By+")")
	default:
		return words(e.Action, e.Target, e.Reason)
	}
}

// Meaning says what refused a denial and what it looks like, in the table's words alone.
func Meaning(e event.Event) string {
	if r := firstMatch(denialRules(), e); r != nil && !e.Flood && e.Action != event.Lost {
		return r.Refused + " " + r.Looks
	}
	return ""
}

// CommandLine quotes a command as a shell would take it.
func CommandLine(command []string) string { return shellquote.Join(command...) }

func words(list ...string) string {
	return strings.Join(slices.DeleteFunc(list, func(s string) bool { return s == "" }), " ")
}
