package journal

import (
	"atelier/sessions/escape"
	"atelier/sessions/event"
)

// The most that a record keeps of each field, in bytes. What is cut ends in an ellipsis.
const (
	maxName     = 128
	maxText     = 4096
	maxParents  = 12
	maxParent   = 256
	maxEvidence = 64
)

func bounded(e event.Event) event.Event {
	for _, name := range []*string{&e.Session, &e.Workspace, &e.Action, &e.Call, &e.Errno, &e.Protocol, &e.Method, &e.By, &e.Model} {
		*name = escape.Clip(*name, maxName)
	}
	for _, text := range []*string{&e.Args, &e.Target, &e.Exe, &e.Rule, &e.Path, &e.Reason} {
		*text = escape.Clip(*text, maxText)
	}
	e.Text, e.Request = "", "" // a record could never be rid of them
	e.Kind = escape.Clip(e.Kind, maxName)
	e.Verdict = escape.Clip(e.Verdict, maxName)
	e.Layer = escape.Clip(e.Layer, maxName)
	e.Command = clipList(e.Command, maxText, maxText)
	e.Parents = clipList(e.Parents, maxParent, maxParents*maxParent)
	e.Evidence = e.Evidence[:min(len(e.Evidence), maxEvidence)]
	return e
}

// clipList returns a copy, which the journal may keep.
func clipList(list []string, each, total int) (kept []string) {
	for _, s := range list {
		if total <= 0 {
			return append(kept, "…")
		}
		s = escape.Clip(s, min(each, total))
		kept = append(kept, s)
		total -= len(s) + 1
	}
	return kept
}
