// Package report writes one session as a self-contained HTML page that is safe to pass on.
package report

import (
	"bufio"
	_ "embed"
	"errors"
	"html/template"
	"io"
	"time"

	"github.com/dustin/go-humanize"

	"atelier/sessions/escape"
	"atelier/sessions/event"
	"atelier/sessions/journal"
	"atelier/sessions/journal/timeline"
)

// Options says what to report on.
type Options struct {
	Journal string // its folder
	Texts   string // the folder of its texts
	Project string // a name for the heading
	Session string
	// Full keeps requests, the arguments of commands and tools, and query strings, and shows Screen.
	Full bool
	// Screen is the session's last screen, as plain text.
	Screen string
}

var (
	//go:embed report.html
	pageSource string
	//go:embed report.css
	style string
)

// Write renders the page.
func Write(out io.Writer, options Options) error {
	p, err := read(options)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriter(out)
	err = template.Must(template.New("").Funcs(template.FuncMap{
		"text":    escape.Line,
		"lines":   escape.Block,
		"bytes":   func(n int64) string { return humanize.IBytes(uint64(max(n, 0))) },
		"number":  func(n int) string { return humanize.Comma(int64(n)) },
		"since":   func(t time.Time) string { return clock(t.Sub(p.Start)) },
		"style":   func() template.CSS { return template.CSS(style) },
		"hasCall": p.Turns.Has,
		"comma":   humanize.Comma,
		"brief":   brief,
		"counted": counted,
		"noun":    noun,
		"tokens":  tokens,
		"layer":   layer,
	}).Parse(pageSource)).Execute(buffered, p)
	if err != nil {
		return err
	}
	return buffered.Flush()
}

func read(options Options) (*page, error) {
	p := &page{Options: options}
	shown := func(e event.Event) event.Event { return e }
	if !options.Full {
		p.Screen, shown = "", redact
	}
	session, err := timeline.Open(options.Journal, options.Texts, options.Session)
	if err != nil {
		return nil, err
	}
	outline, err := session.Timeline(options.Full)
	if err != nil {
		return nil, err
	}
	p.Turns = newTurns(outline)
	if p.Audit, err = journal.Check(options.Journal); err != nil {
		return nil, err
	}
	err = journal.Events(options.Journal, journal.Filter{Sessions: []string{options.Session, ""}}, func(e event.Event) {
		if p.concerns(e) {
			p.add(shown(e))
		}
	})
	if err != nil && !errors.Is(err, journal.ErrDamaged) { // the page shows the audit's problems
		return nil, err
	}
	p.draw()
	return p, session.EachEffect(func(found timeline.Effect) {
		p.Picture.addEffect(found)
		if p.Turns.HasModel {
			found.Event = shown(found.Event)
			p.Turns.add(found)
		}
	})
}
