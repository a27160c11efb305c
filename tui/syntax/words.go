package syntax

import (
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"

	"atelier/sessions/lazy"
)

var word = lazy.Regexp(`(?s)[\pL\pM\pN_]+|\s+|.`)

// Span is a range of bytes.
type Span struct{ From, To int }

// ChangedWords returns where two versions of a line differ, or nothing if they have little in common.
func ChangedWords(old, now string) (inOld, inNew []Span) {
	before, after := word().FindAllString(old, -1), word().FindAllString(now, -1)
	span := func(words []string, from, to int) Span {
		return Span{len(strings.Join(words[:from], "")), len(strings.Join(words[:to], ""))}
	}
	shared := len(strings.TrimSpace(old))
	for _, diff := range lcs.DiffLines(before, after) {
		removed := span(before, diff.Start, diff.End)
		shared -= removed.To - removed.From
		inOld = append(inOld, removed)
		inNew = append(inNew, span(after, diff.ReplStart, diff.ReplEnd))
	}
	if 3*shared < min(len(strings.TrimSpace(old)), len(strings.TrimSpace(now))) {
		return nil, nil
	}
	return inOld, inNew
}
