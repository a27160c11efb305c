package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"atelier/sessions/config"
	"atelier/sessions/event"
	"atelier/sessions/journal"
	"atelier/sessions/journal/replay"
	"atelier/sessions/journal/report"
	"atelier/sessions/project"
)

const outputHelp = "write to this `file`; by default standard output, or atelier-SESSION.* if that is a terminal"

type replayFlags struct{ at, output string }

func replayCommand() *cobra.Command {
	var flags replayFlags
	command := &cobra.Command{
		Use:     "replay [SESSION]",
		Short:   "Export a session as an asciicast, or show its screen at an event",
		Example: "  atelier replay 3 -o session.cast\n  atelier replay --at 42",
		Args:    cobra.MaximumNArgs(1),
		RunE:    withProject(flags.run),
	}
	command.Flags().StringVar(&flags.at, "at", "", "print the screen as it was at the event with this `seq`")
	command.Flags().StringVarP(&flags.output, "output", "o", "", outputHelp)
	return command
}

func (f *replayFlags) run(ctx context.Context, p config.Project, args []string) error {
	if f.at != "" {
		return f.printScreen(p)
	}
	session, err := sessionToExport(ctx, p, args)
	if err != nil {
		return err
	}
	return export(f.output, "atelier-"+session+".cast", func(out io.Writer) error {
		return replay.Cast(out, p.RecordingsDir(), session)
	})
}

func (f *replayFlags) printScreen(p config.Project) error {
	seq, err := parseSeq(f.at)
	if err != nil {
		return err
	}
	text, err := project.ScreenAt(p, seq, isTerminal(os.Stdout))
	if err != nil {
		return err
	}
	_, err = fmt.Print(text)
	return err
}

type reportFlags struct {
	full   bool
	output string
}

func reportCommand() *cobra.Command {
	var flags reportFlags
	command := &cobra.Command{
		Use:   "report [SESSION]",
		Short: "Write one HTML page on a session that is safe to pass on",
		Args:  cobra.MaximumNArgs(1),
		RunE:  withProject(flags.run),
	}
	command.Flags().BoolVar(&flags.full, "full", false, "include requests, arguments, query strings and the last screen")
	command.Flags().StringVarP(&flags.output, "output", "o", "", outputHelp)
	return command
}

func (f *reportFlags) run(ctx context.Context, p config.Project, args []string) error {
	session, err := sessionToExport(ctx, p, args)
	if err != nil {
		return err
	}
	options := report.Options{Journal: p.JournalDir(), Texts: p.TextsDir(), Project: filepath.Base(p.Root), Session: session, Full: f.full}
	if f.full {
		last, _ := replay.ScreenAt(p.RecordingsDir(), session, time.Time{}) // a session on pipes has no screen
		options.Screen = replay.Text(last, false)
	}
	return export(f.output, "atelier-"+session+".html", func(out io.Writer) error { return report.Write(out, options) })
}

// sessionToExport returns the id of the session that args name, or else of the latest.
func sessionToExport(ctx context.Context, p config.Project, args []string) (string, error) {
	if err := toSessionIDs(ctx, p, args); err != nil {
		return "", err
	}
	latest, err := journal.Latest(p.JournalDir(), journal.Filter{Kinds: []event.Kind{event.Session}, Sessions: args})
	if err != nil {
		return "", err
	}
	if latest.Seq == 0 {
		return "", errors.New("the journal has no such session; `atelier log --kind session` lists them")
	}
	return latest.Session, nil
}

// export writes to the named file. With no name it writes to stdout, or to defaultFile if stdout is a terminal.
func export(file, defaultFile string, write func(io.Writer) error) error {
	if file == "" && isTerminal(os.Stdout) {
		file = defaultFile
	}
	if file == "" || file == "-" {
		return write(os.Stdout)
	}
	var content bytes.Buffer // so that a failure leaves an earlier file as it was
	if err := write(&content); err != nil {
		return err
	}
	if err := os.WriteFile(file, content.Bytes(), 0o600); err != nil {
		return err
	}
	say("wrote %s", file)
	return nil
}
