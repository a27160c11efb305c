package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/escape"
	"atelier/sessions/event"
	"atelier/sessions/journal"
	"atelier/sessions/journal/texts"
)

type logFlags struct {
	sessions, workspaces, kinds, verdicts []string
	since, until                          string
	all, follow, json, check, routine     bool
	full, deleteTexts                     bool
}

func logCommand() *cobra.Command {
	var flags logFlags
	command := &cobra.Command{
		Use:     "log",
		Short:   "Print the journal, follow it, or check it",
		Example: "  atelier log --kind denial --since 10m\n  atelier log -f --verdict deny\n  atelier log --all -f --json\n  atelier log --check",
		Args:    cobra.NoArgs,
		RunE:    flags.run,
	}
	set := command.Flags()
	set.BoolVarP(&flags.follow, "follow", "f", false, "go on printing what is recorded")
	set.BoolVar(&flags.all, "all", false, "print the journal of every project, and your decisions about secrets and sign-ins")
	set.BoolVar(&flags.json, "json", false, "print one JSON object a line, routine probes included")
	set.BoolVar(&flags.full, "full", false, "with --json, include the requests to agents and the summaries of tool calls")
	set.BoolVar(&flags.deleteTexts, "delete-texts", false, "delete all those requests and summaries, and print nothing")
	set.BoolVar(&flags.check, "check", false, "look for edited, removed or reordered records, and a cut-off end")
	set.BoolVar(&flags.routine, "routine", false, "also print the harmless probes")
	set.StringSliceVarP(&flags.sessions, "session", "s", nil, "only these `sessions`")
	set.StringSliceVarP(&flags.workspaces, "workspace", "w", nil, "only the workspaces with these `names`")
	set.StringSliceVarP(&flags.kinds, "kind", "k", nil, "only these `kinds`: session, egress, denial, change, alert, operator, turn, tool, usage")
	set.StringSliceVar(&flags.verdicts, "verdict", nil, "only egress with these `verdicts`: allow, deny, ask, failed")
	set.StringVar(&flags.since, "since", "", "only from this `time` on: 10m, 2d, 15:04, 2027-01-31 or RFC 3339")
	set.StringVar(&flags.until, "until", "", "only before this `time`")
	return command
}

// followEvery is how often -f looks for new records. With --all it looks at many more files, so less often.
const followEvery, followAllEvery = 50 * time.Millisecond, 250 * time.Millisecond

func (f *logFlags) run(cmd *cobra.Command, _ []string) error {
	if f.deleteTexts {
		return f.deleteAllTexts(cmd)
	}
	if slices.ContainsFunc(f.sessions, func(word string) bool { return !control.IsID(word) }) {
		project, err := openProject(cmd)
		if err == nil {
			err = toSessionIDs(cmd.Context(), project, f.sessions)
		}
		if err != nil {
			return err
		}
	}
	filter, err := f.filter()
	if err != nil {
		return err
	}
	journals, err := f.journals(cmd)
	switch {
	case err != nil:
		return err
	case f.check:
		return f.checkJournals(journals)
	case f.follow:
		return f.followJournals(cmd, journals, filter)
	}
	// What was read before a failure is printed too, and so are the other journals.
	for _, source := range journals {
		printer := f.printer(source)
		readErr := journal.Read(source.dir, filter, printer.add)
		err = errors.Join(err, f.naming(source, readErr), printer.flush())
	}
	return err
}

// noProject names the journal of the decisions that belong to no one project.
const noProject = "(all projects)"

// journalSource is a journal's folder, and the folders of its project and its texts if it has them.
type journalSource struct{ dir, project, texts string }

func (s journalSource) name() string { return escape.Line(cmp.Or(s.project, noProject)) }

// naming adds to an error which journal it is about, where there are several.
func (f *logFlags) naming(source journalSource, err error) error {
	if err == nil || !f.all {
		return err
	}
	return fmt.Errorf("%s: %w", source.name(), err)
}

func (f *logFlags) journals(cmd *cobra.Command) (journals []journalSource, _ error) {
	projects, err := openProjects(cmd, f.all)
	if err != nil {
		return nil, err
	}
	for _, project := range projects {
		journals = append(journals, journalSource{project.JournalDir(), project.Root, project.TextsDir()})
	}
	if !f.all {
		return journals, nil
	}
	dirs, err := config.Locate()
	return append(journals, journalSource{dir: dirs.JournalDir()}), err
}

// followJournals prints until it is interrupted. With --all it takes up projects that are made meanwhile.
func (f *logFlags) followJournals(cmd *cobra.Command, journals []journalSource, filter journal.Filter) (err error) {
	type followed struct {
		reader  *journal.Reader
		printer recordPrinter
		warned  bool
	}
	known := map[string]*followed{}
	for {
		for _, source := range journals {
			one := known[source.dir]
			if one == nil {
				one = &followed{reader: journal.NewReader(source.dir, filter), printer: f.printer(source)}
				known[source.dir] = one
			}
			readErr := one.reader.CatchUp(one.printer.add)
			if err := one.printer.flush(); err != nil {
				return err
			}
			if readErr != nil && !f.all {
				return readErr
			}
			// One bad journal must not stop the others from being shipped.
			if readErr != nil && !one.warned {
				one.warned = true
				say("%v", f.naming(source, readErr))
			}
		}
		if !f.all {
			time.Sleep(followEvery)
			continue
		}
		time.Sleep(followAllEvery)
		journals, err = f.journals(cmd)
		if err != nil {
			return err
		}
	}
}

var (
	machineName = sync.OnceValue(func() string {
		name, _ := os.Hostname() // without one the field is empty
		return name
	})
	jsonOutput = sync.OnceValue(func() *bufio.Writer { return bufio.NewWriterSize(os.Stdout, 64<<10) })
)

func (f *logFlags) printer(source journalSource) recordPrinter {
	switch {
	case f.json:
		origin := journal.Origin{Project: source.project, User: config.UserName(), Machine: machineName()}
		printer := jsonPrinter{out: jsonOutput(), origin: origin.JSONFields()}
		if f.full {
			printer.texts = texts.NewReader(source.texts)
		}
		return printer
	case !f.all:
		return &textPrinter{texts: source.texts}
	case source.project == "":
		return &textPrinter{prefix: fmt.Sprintf("%-16s", noProject)}
	}
	return &textPrinter{texts: source.texts, prefix: fmt.Sprintf("%-15s ", escape.Line(filepath.Base(source.project)))}
}

// filter parses the flags. Its error names every flag that is wrong.
func (f *logFlags) filter() (journal.Filter, error) {
	filter := journal.Filter{Sessions: f.sessions, Workspaces: f.workspaces, SkipRoutine: !f.routine && !f.json}
	var kindErr, verdictErr, sinceErr, untilErr error
	filter.Kinds, kindErr = parseChoices("--kind", f.kinds, event.Kinds...)
	filter.Verdicts, verdictErr = parseChoices("--verdict", f.verdicts, event.Allow, event.Deny, event.Ask, event.Failed)
	filter.Since, sinceErr = journal.ParseTime(f.since, time.Now())
	filter.Until, untilErr = journal.ParseTime(f.until, time.Now())
	return filter, errors.Join(kindErr, verdictErr, sinceErr, untilErr)
}

// deleteAllTexts takes no filter, so that nobody who means to delete some of the texts loses them all.
func (f *logFlags) deleteAllTexts(cmd *cobra.Command) (err error) {
	if len(f.sessions)+len(f.workspaces)+len(f.kinds)+len(f.verdicts)+len(f.since)+len(f.until) > 0 || f.follow || f.check || f.json {
		return errors.New("--delete-texts deletes all of a project's texts; the only flag that goes with it is --all")
	}
	projects, err := openProjects(cmd, f.all)
	for _, project := range projects {
		err = errors.Join(err, texts.Delete(project.TextsDir()))
	}
	return err
}

func (f *logFlags) checkJournals(journals []journalSource) (err error) {
	for _, source := range journals {
		err = errors.Join(err, f.naming(source, f.checkJournal(source)))
	}
	return err
}

func (f *logFlags) checkJournal(source journalSource) error {
	audit, err := journal.Check(source.dir)
	if err != nil {
		return err
	}
	prefix := ""
	if f.all {
		prefix = source.name() + ": "
	}
	switch {
	case f.json:
		named := struct {
			journal.Audit
			Project string `json:"project,omitempty"`
		}{audit, source.project}
		if err := printJSON(named); err != nil {
			return err
		}
		if len(audit.Problems) > 0 {
			return exitCode(1)
		}
	case len(audit.Problems) > 0:
		return errors.New("the journal is not intact:\n  " + strings.Join(audit.Problems, "\n  "))
	case audit.Records == 0:
		fmt.Println(prefix + "The journal is empty.")
	default:
		fmt.Printf("%sIntact: records %d to %d. The last one's hash is %s\n", prefix, audit.First, audit.Last, audit.Hash)
		if audit.Torn {
			fmt.Println("An unfinished line follows them, as a crash or a write in progress leaves one.")
		}
	}
	return nil
}
