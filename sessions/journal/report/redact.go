package report

import (
	"path"
	"strings"

	"atelier/sessions/event"
	"atelier/sessions/lazy"
)

var (
	queryString = lazy.Regexp(`(?s)[?#;].*`)
	queryInText = lazy.Regexp(`\?\S+`)
	quotedText  = lazy.Regexp(`"(\\.|[^"\\])*"?`)
	userInURL   = lazy.Regexp(`//[^/\s]*@`)
)

// redact lists what may stay, so that a field added later is left out until someone decides.
func redact(e event.Event) event.Event {
	kept := event.Event{
		Seq: e.Seq, Time: e.Time, Session: e.Session, Workspace: e.Workspace, Kind: e.Kind, Action: e.Action, Verdict: e.Verdict,
		Layer: e.Layer, Call: e.Call, Errno: e.Errno, Exe: e.Exe, Protocol: e.Protocol, Method: e.Method,
		Status: e.Status, Sent: e.Sent, Received: e.Received, By: e.By, ExitCode: e.ExitCode,
		Evidence: e.Evidence, Count: e.Count, Routine: e.Routine, Flood: e.Flood, DenyRule: e.DenyRule,
		Turn: e.Turn, Cause: e.Cause, Guess: e.Guess, Model: e.Model, Tokens: e.Tokens,
		Target: withoutQueries(e.Target), Rule: withoutQueries(e.Rule), Path: queryString().ReplaceAllString(e.Path, ""),
	}
	// A system call's decoded flags are constants of the kernel's; its strings are the user's words.
	if e.Kind == event.Denial {
		kept.Args = quotedText().ReplaceAllString(e.Args, "…")
	}
	// The gateway's reasons may quote any part of a request.
	if e.Kind != event.Egress || e.Flood {
		kept.Reason = withoutQueries(e.Reason)
	}
	// A process can put anything in its first argument, so the executable names it where known.
	program := e.Exe
	if program == "" && len(e.Command) > 0 {
		program, _, _ = strings.Cut(e.Command[0], " ")
	}
	if program != "" {
		kept.Command = []string{path.Base(program)}
	}
	return kept
}

func withoutQueries(s string) string {
	return userInURL().ReplaceAllString(queryInText().ReplaceAllString(s, ""), "//")
}
