package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"atelier/sessions/config"
	"atelier/sessions/event"
	"atelier/sessions/journal"
	"atelier/sessions/journal/explain"
)

type logFlags struct {
	sessions, kinds, verdicts    []string
	since, until                 string
	follow, json, check, routine bool
}

func logCommand() *cobra.Command {
	var flags logFlags
	command := &cobra.Command{
		Use:     "log",
		Short:   "Print the journal, follow it, or check it",
		Example: "  atelier log --kind denial --since 10m\n  atelier log -f --verdict deny\n  atelier log --check",
		Args:    cobra.NoArgs,
		RunE:    withProject(flags.run),
	}
	set := command.Flags()
	set.BoolVarP(&flags.follow, "follow", "f", false, "go on printing what is recorded")
	set.BoolVar(&flags.json, "json", false, "print one JSON object a line, routine probes included")
	set.BoolVar(&flags.check, "check", false, "look for edited, removed or reordered records, and a cut-off end")
	set.BoolVar(&flags.routine, "routine", false, "also print the harmless probes")
	set.StringSliceVarP(&flags.sessions, "session", "s", nil, "only the sessions with these `ids`")
	set.StringSliceVarP(&flags.kinds, "kind", "k", nil, "only these `kinds`: session, egress, denial, change, alert, operator")
	set.StringSliceVar(&flags.verdicts, "verdict", nil, "only egress with these `verdicts`: allow, deny, ask")
	set.StringVar(&flags.since, "since", "", "only from this `time` on: 10m, 2d, 15:04, 2027-01-31 or RFC 3339")
	set.StringVar(&flags.until, "until", "", "only before this `time`")
	return command
}

func (f *logFlags) run(ctx context.Context, project config.Project, _ []string) error {
	dir := project.JournalDir()
	if f.check {
		return f.checkJournal(dir)
	}
	filter, err := f.filter()
	if err != nil {
		return err
	}
	var printer recordPrinter = &textPrinter{}
	if f.json {
		printer = jsonPrinter{bufio.NewWriterSize(os.Stdout, 64<<10)}
	}
	if f.follow {
		return journal.Follow(ctx, dir, filter, printer.add, printer.flush)
	}
	// What was read before a failure is printed too.
	err = journal.Read(dir, filter, printer.add)
	return errors.Join(err, printer.flush())
}

// filter parses the flags. Its error names every flag that is wrong.
func (f *logFlags) filter() (journal.Filter, error) {
	filter := journal.Filter{Sessions: f.sessions, SkipRoutine: !f.routine && !f.json}
	var kindErr, verdictErr, sinceErr, untilErr error
	filter.Kinds, kindErr = parseChoices("--kind", f.kinds, event.Session, event.Egress, event.Denial, event.Change, event.Alert, event.Operator)
	filter.Verdicts, verdictErr = parseChoices("--verdict", f.verdicts, event.Allow, event.Deny, event.Ask)
	filter.Since, sinceErr = journal.ParseTime(f.since, time.Now())
	filter.Until, untilErr = journal.ParseTime(f.until, time.Now())
	return filter, errors.Join(kindErr, verdictErr, sinceErr, untilErr)
}

func (f *logFlags) checkJournal(dir string) error {
	audit, err := journal.Check(dir)
	if err != nil {
		return err
	}
	switch {
	case f.json:
		if err := printJSON(audit); err != nil {
			return err
		}
		if len(audit.Problems) > 0 {
			return exitCode(1)
		}
	case len(audit.Problems) > 0:
		return errors.New("the journal is not intact:\n  " + strings.Join(audit.Problems, "\n  "))
	case audit.Records == 0:
		fmt.Println("The journal is empty.")
	default:
		fmt.Printf("Intact: records %d to %d. The last one's hash is %s\n", audit.First, audit.Last, audit.Hash)
		if audit.Torn {
			fmt.Println("An unfinished line follows them, as a crash or a write in progress leaves one.")
		}
	}
	return nil
}

// recordPrinter prints journal records to stdout. It may keep them back until flush.
type recordPrinter interface {
	add(journal.Entry) error
	flush() error
}

type jsonPrinter struct{ out *bufio.Writer }

func (p jsonPrinter) add(entry journal.Entry) error {
	_, err := p.out.Write(entry.AppendJSON(p.out.AvailableBuffer()))
	return err
}

func (p jsonPrinter) flush() error { return p.out.Flush() }

// textPrinter prints a line for each record. Decoding is most of the work, so each processor decodes a batch.
type textPrinter struct{ pending []journal.Entry }

const recordsPerBatch = 2048

func (p *textPrinter) add(entry journal.Entry) error {
	p.pending = append(p.pending, entry.Clone())
	if len(p.pending) < recordsPerBatch*runtime.GOMAXPROCS(0) {
		return nil
	}
	return p.flush()
}

func (p *textPrinter) flush() error {
	batches := slices.Collect(slices.Chunk(p.pending, recordsPerBatch))
	texts := make(net.Buffers, len(batches))
	var work sync.WaitGroup
	for i, batch := range batches {
		work.Go(func() { texts[i] = formatRecords(batch) })
	}
	work.Wait()
	p.pending = p.pending[:0]
	_, err := texts.WriteTo(os.Stdout)
	return err
}

func formatRecords(entries []journal.Entry) []byte {
	text := make([]byte, 0, 128*len(entries))
	for _, entry := range entries {
		e, err := entry.Event()
		if err != nil {
			say("record %d is unreadable: run `atelier log --check`", entry.Seq)
			continue
		}
		text = explain.AppendLine(text, e)
	}
	return text
}
