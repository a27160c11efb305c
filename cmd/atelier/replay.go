package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/charmbracelet/x/term"
	"github.com/spf13/cobra"

	"atelier/sessions/config"
	"atelier/sessions/event"
	"atelier/sessions/journal"
	"atelier/sessions/journal/replay"
	"atelier/sessions/journal/report"
	projectpkg "atelier/sessions/project"
)

func init() {
	var at, output string
	var full bool
	replayFlags := add(journalGroup, &cobra.Command{
		Use:     "replay [SESSION]",
		Short:   "Export a session as an asciicast, or show its screen at an event",
		Example: "  atelier replay 3 -o session.cast\n  atelier replay --at 42",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if at != "" {
				return printScreenAt(at)
			}
			return export(args, output, "cast", func(out io.Writer, project config.Project, session string) error {
				return replay.Cast(out, project.RecordingsDir(), session)
			})
		},
	}).Flags()
	replayFlags.StringVar(&at, "at", "", "print the screen as it was at the event with this `seq`")

	reportFlags := add(journalGroup, &cobra.Command{
		Use:   "report [SESSION]",
		Short: "Write one HTML page on a session that is safe to pass on",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			return export(args, output, "html", func(out io.Writer, project config.Project, session string) error {
				options := report.Options{Journal: project.JournalDir(), Project: filepath.Base(project.Root), Session: session, Full: full}
				if full {
					last, _ := replay.ScreenAt(project.RecordingsDir(), session, time.Time{}) // it may have had none
					options.Screen = replay.Text(last, false)
				}
				return report.Write(out, options)
			})
		},
	}).Flags()
	reportFlags.BoolVar(&full, "full", false, "include arguments, query strings and the last screen")

	const where = "write to this `file`; by default standard output, or atelier-SESSION.* if that is a terminal"
	replayFlags.StringVarP(&output, "output", "o", "", where)
	reportFlags.StringVarP(&output, "output", "o", "", where)
}

func printScreenAt(event string) error {
	project, err1 := project()
	seq, err2 := parseSeq(event)
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	text, err := projectpkg.ScreenAt(project, seq, term.IsTerminal(os.Stdout.Fd()))
	if err == nil {
		_, err = fmt.Print(text)
	}
	return err
}

// export writes about the session that args name, or else the latest.
func export(args []string, file, extension string, write func(io.Writer, config.Project, string) error) error {
	project, err := project()
	if err != nil {
		return err
	}
	last, err := journal.Latest(project.JournalDir(), journal.Filter{Kinds: []event.Kind{event.Session}, Sessions: args})
	switch {
	case err != nil:
		return err
	case last.Seq == 0:
		return errors.New("the journal has no such session; `atelier log --kind session` lists them")
	case file == "" && term.IsTerminal(os.Stdout.Fd()):
		file = "atelier-" + last.Session + "." + extension
	case file == "" || file == "-":
		return write(os.Stdout, project, last.Session)
	}
	var content bytes.Buffer // so that a failure leaves an earlier file as it was
	if err = write(&content, project, last.Session); err == nil {
		err = os.WriteFile(file, content.Bytes(), 0o600)
	}
	if err == nil {
		say("wrote %s", file)
	}
	return err
}

// outputWidth is the width to wrap text to, or 0 where it goes to no terminal.
func outputWidth() int {
	width, _, _ := term.GetSize(os.Stdout.Fd())
	return min(width, 110)
}
