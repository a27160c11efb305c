package journal

import (
	"bytes"
	"slices"
	"time"

	"atelier/sessions/event"
)

// Filter picks records. An empty field picks all; a list picks any of its values.
type Filter struct {
	// Sessions may hold "" for the events that belong to no session.
	Sessions   []string
	Workspaces []string
	Kinds      []event.Kind
	Verdicts   []event.Verdict
	// Since is inclusive and Until is not.
	Since, Until time.Time
	// From is the lowest seq.
	From uint64
	// SkipRoutine leaves out harmless probes.
	SkipRoutine bool
}

// matcher applies a Filter to a record's text, which is many times faster than decoding it.
// A quote inside a JSON string is escaped, so no value can pass for a field.
type matcher struct {
	Filter
	sessions [][]byte
	fields   [][][]byte // one of each list must be present
}

func (f Filter) matcher() matcher {
	fields := [][][]byte{needles("workspace", f.Workspaces), needles("kind", f.Kinds), needles("verdict", f.Verdicts)}
	return matcher{f, needles("session", f.Sessions), slices.DeleteFunc(fields, func(list [][]byte) bool { return list == nil })}
}

func needles[T ~string](field string, values []T) (list [][]byte) {
	for _, value := range values {
		list = append(list, append([]byte(`,"`+field+`":`), encode(value)...))
	}
	return list
}

func (m matcher) matches(seq uint64, text []byte) bool {
	if seq < m.From {
		return false
	}
	for _, list := range m.fields {
		if !containsAny(text, list) {
			return false
		}
	}
	if m.sessions != nil && !containsAny(text, m.sessions) &&
		(!slices.Contains(m.Sessions, "") || bytes.Contains(text, []byte(`,"session":`))) {
		return false
	}
	if m.SkipRoutine && bytes.Contains(text, []byte(`,"routine":true`)) {
		return false
	}
	if m.Since.IsZero() && m.Until.IsZero() {
		return true
	}
	_, stamp, _ := bytes.Cut(text, []byte(`,"time":"`))
	stamp, _, _ = bytes.Cut(stamp, []byte(`"`))
	var at time.Time
	return at.UnmarshalText(stamp) == nil && !at.Before(m.Since) && (m.Until.IsZero() || at.Before(m.Until))
}

func containsAny(text []byte, list [][]byte) bool {
	return slices.ContainsFunc(list, func(needle []byte) bool { return bytes.Contains(text, needle) })
}
