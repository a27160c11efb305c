// Package report writes one session as a self-contained HTML page that is safe to pass on.
package report

import (
	_ "embed"
	"errors"
	"fmt"
	"html/template"
	"io"
	"time"

	"github.com/dustin/go-humanize"

	"atelier/sessions/escape"
	"atelier/sessions/event"
	"atelier/sessions/journal"
	"atelier/sessions/journal/texts"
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

//go:embed report.html
var pageSource string

// Write renders the page.
func Write(out io.Writer, options Options) error {
	p := page{Options: options}
	var err error
	if p.Audit, err = journal.Check(options.Journal); err != nil {
		return err
	}
	if !options.Full {
		p.Screen = ""
	}
	stored := texts.NewReader(options.Texts)
	err = journal.Events(options.Journal, journal.Filter{Sessions: []string{options.Session, ""}}, func(e event.Event) {
		if !p.concerns(e) {
			return
		}
		if options.Full {
			e = stored.Fill(e)
		} else {
			e = redact(e)
		}
		p.add(e)
	})
	if err != nil && !errors.Is(err, journal.ErrDamaged) { // the page shows the audit's problems
		return err
	}
	if p.Start.IsZero() {
		return fmt.Errorf("the journal has nothing on session %q: `atelier log --kind session` lists them", options.Session)
	}
	return template.Must(template.New("").Funcs(template.FuncMap{
		"text":   escape.Line,
		"lines":  escape.Block,
		"bytes":  func(n int64) string { return humanize.IBytes(uint64(max(n, 0))) },
		"number": func(n int) string { return humanize.Comma(int64(n)) },
		"since":  func(t time.Time) string { return clock(t.Sub(p.Start)) },
	}).Parse(pageSource)).Execute(out, &p)
}

func clock(d time.Duration) string {
	seconds := int(max(d, 0).Seconds())
	return fmt.Sprintf("%d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)
}
