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

	"atelier/sessions/event"
	"atelier/sessions/journal"
	"atelier/sessions/journal/explain"
)

type logOptions struct {
	sessions, kinds, verdicts    []string
	since, until                 string
	follow, json, check, routine bool
}

func init() {
	var o logOptions
	flags := add(journalGroup, &cobra.Command{
		Use:     "log",
		Short:   "Print the journal, follow it, or check it",
		Example: "  atelier log --kind denial --since 10m\n  atelier log -f --verdict deny\n  atelier log --check",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			project, err := project()
			if err != nil {
				return err
			}
			if o.check {
				return checkJournal(project.JournalDir(), o.json)
			}
			return o.print(cmd.Context(), project.JournalDir())
		},
	}).Flags()
	flags.BoolVarP(&o.follow, "follow", "f", false, "go on printing what is recorded")
	flags.BoolVar(&o.json, "json", false, "print one JSON object a line, routine probes included")
	flags.BoolVar(&o.check, "check", false, "look for edited, removed or reordered records, and a cut-off end")
	flags.BoolVar(&o.routine, "routine", false, "also print the harmless probes")
	flags.StringSliceVarP(&o.sessions, "session", "s", nil, "only the sessions with these `ids`")
	flags.StringSliceVarP(&o.kinds, "kind", "k", nil, "only these `kinds`: session, egress, denial, change, alert, operator")
	flags.StringSliceVar(&o.verdicts, "verdict", nil, "only egress with these `verdicts`: allow, deny, ask")
	flags.StringVar(&o.since, "since", "", "only from this `time` on: 10m, 2d, 15:04, 2027-01-31 or RFC 3339")
	flags.StringVar(&o.until, "until", "", "only before this `time`")
}

func (o logOptions) print(ctx context.Context, dir string) error {
	filter := journal.Filter{Sessions: o.sessions, SkipRoutine: !o.routine && !o.json}
	var errs [4]error
	filter.Kinds, errs[0] = choices("--kind", o.kinds, event.Session, event.Egress, event.Denial, event.Change, event.Alert, event.Operator)
	filter.Verdicts, errs[1] = choices("--verdict", o.verdicts, event.Allow, event.Deny, event.Ask)
	filter.Since, errs[2] = journal.ParseTime(o.since, time.Now())
	filter.Until, errs[3] = journal.ParseTime(o.until, time.Now())
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	out := bufio.NewWriterSize(os.Stdout, 64<<10)
	each, flush := func(entry journal.Entry) error {
		_, err := out.Write(entry.AppendJSON(out.AvailableBuffer()))
		return err
	}, out.Flush
	if !o.json {
		lines := logLines{}
		each, flush = lines.add, lines.flush
	}
	if o.follow {
		return journal.Follow(ctx, dir, filter, each, flush)
	}
	return errors.Join(journal.Read(dir, filter, each), flush())
}

// logLines prints records as text. Decoding is most of the work, so every processor takes a share.
type logLines struct{ pending []journal.Entry }

const linesPerShare = 2048

func (l *logLines) add(entry journal.Entry) error {
	if l.pending = append(l.pending, entry.Clone()); len(l.pending) < linesPerShare*runtime.GOMAXPROCS(0) {
		return nil
	}
	return l.flush()
}

func (l *logLines) flush() error {
	shares := slices.Collect(slices.Chunk(l.pending, linesPerShare))
	texts := make(net.Buffers, len(shares))
	var work sync.WaitGroup
	for i, share := range shares {
		work.Go(func() {
			text := make([]byte, 0, 128*len(share))
			for _, entry := range share {
				if e, err := entry.Event(); err == nil {
					text = explain.AppendLine(text, e)
				} else {
					say("record %d is unreadable: run `atelier log --check`", entry.Seq)
				}
			}
			texts[i] = text
		})
	}
	work.Wait()
	l.pending = l.pending[:0]
	_, err := texts.WriteTo(os.Stdout)
	return err
}

// choices takes words in any letter case, and in the plural.
func choices[T ~string](flag string, words []string, known ...T) (chosen []T, _ error) {
	for _, word := range words {
		plain := strings.ToLower(strings.TrimSpace(word))
		at := slices.IndexFunc(known, func(k T) bool { return plain == string(k) || plain == string(k)+"s" })
		if at < 0 {
			return nil, fmt.Errorf("%s %.40q is none of %v", flag, word, known)
		}
		chosen = append(chosen, known[at])
	}
	return chosen, nil
}

func checkJournal(dir string, asJSON bool) error {
	audit, err := journal.Check(dir)
	switch {
	case err != nil:
		return err
	case asJSON:
		err = printJSON(audit)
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
	if err == nil && len(audit.Problems) > 0 {
		return exitCode(1)
	}
	return err
}
