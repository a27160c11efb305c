package diagnostics

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"time"

	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/escape"
	"atelier/sessions/event"
	"atelier/sessions/journal"
	"atelier/vm/backends"
)

// ReportContents tells the user what a report has, and what it has not.
const ReportContents = `It has Atelier's version, doctor's findings, which settings are set, the workstation's state,
its log and last stderr, and counts of journal events. Secrets, variables, commands, host names,
your name and your paths are left out or replaced. Read it before you attach it.`

const (
	// A report has at most maxExcerpt bytes of each file, and maxLine bytes on a line.
	maxExcerpt = 48 << 10
	maxLine    = 1000
)

// Finding is the outcome of one of doctor's checks.
type Finding struct{ Check, Status, Detail, Remedy string }

// Report is what a bug report is written from. Any part of it may be broken or missing.
type Report struct {
	Findings []Finding
	// Dirs is empty if Atelier's folders cannot be located.
	Dirs config.Dirs
	// Project counts only if ProjectErr is nil.
	Project    config.Project
	ProjectErr error
	// State is the workstation's answer to control.Describe, and counts only if StateErr is nil.
	State    control.State
	StateErr error
}

// Text returns the report as text that is safe to publish. It never fails: a part that cannot be
// read says why.
func (r Report) Text() string {
	w := &reportWriter{}
	var events journalSummary
	if r.ProjectErr == nil {
		events = summarizeJournal(r.Project)
	}
	w.scrubber = newScrubber(r.privateValues(events.hosts))

	w.out.WriteString("Atelier bug report\n\n" + ReportContents + "\n")
	w.section("System")
	w.line("version: %s", control.Version())
	w.line("system: %s/%s, %d processors, %s", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version())
	w.line("written: %s", time.Now().UTC().Format(time.RFC3339))
	w.section("Doctor")
	w.findings(r.Findings)
	w.section("User's settings")
	w.userSettings(r.Dirs)
	if r.ProjectErr != nil {
		w.section("Project")
		w.failure(r.ProjectErr)
		return w.out.String()
	}
	w.section("Project's settings")
	w.projectSettings(r.Project)
	w.section("Workstation")
	w.workstation(r.State, r.StateErr)
	w.section("Journal")
	w.journal(events)
	w.section("Workstation's log")
	w.excerpt(LogFile(r.Project), keepEnd)
	w.section("Workstation's last stderr")
	w.excerpt(latestCrash(r.Project), keepStart)
	return w.out.String()
}

type reportWriter struct {
	out      strings.Builder
	scrubber scrubber
}

func (w *reportWriter) section(title string) { fmt.Fprintf(&w.out, "\n== %s ==\n", title) }

// line escapes and bounds a line. It does not scrub: pass it only numbers, fixed words and scrubbed text.
func (w *reportWriter) line(format string, args ...any) {
	w.out.WriteString(safeLine(fmt.Sprintf(format, args...)))
}

func safeLine(text string) string { return escape.Clip(escape.Line(text), maxLine) + "\n" }

func (w *reportWriter) failure(err error) {
	w.line("cannot be read: %s", w.scrubber.text(err.Error()))
}

func (w *reportWriter) findings(findings []Finding) {
	for _, found := range findings {
		w.line("%-7s %s: %s", found.Status, found.Check, w.scrubber.text(found.Detail))
		if found.Remedy != "" {
			w.line("%-7s fix: %s", "", w.scrubber.text(found.Remedy))
		}
	}
}

func (w *reportWriter) userSettings(dirs config.Dirs) {
	settings, err := dirs.Settings()
	if err != nil {
		w.failure(err)
		return
	}
	w.settings(settings)
}

func (w *reportWriter) projectSettings(project config.Project) {
	loaded, err := project.Load()
	if err != nil {
		w.failure(err)
		return
	}
	if loaded.Untrusted != nil {
		w.line("%s has not been accepted, so only these count:", config.FileName)
	}
	w.settings(loaded.Project)
}

func (w *reportWriter) settings(table any) {
	set := setKeys(reflect.ValueOf(table), "")
	if len(set) == 0 {
		w.line("none is set")
	}
	for _, key := range set {
		w.line("%s: %s", key.name, key.publicValue())
	}
}

// setting is a key that has a value.
type setting struct {
	name  string
	value reflect.Value
	// isChoice marks a key that takes only fixed words.
	isChoice bool
}

func setKeys(table reflect.Value, prefix string) []setting {
	var set []setting
	for field, value := range table.Fields() {
		name := prefix + field.Tag.Get("toml")
		switch {
		case field.Anonymous:
			set = append(set, setKeys(value, prefix)...)
		case value.Kind() == reflect.Struct:
			set = append(set, setKeys(value, name+".")...)
		case !value.IsZero():
			set = append(set, setting{name: name, value: value, isChoice: field.Tag.Get("oneof") != ""})
		}
	}
	return set
}

// publicValue shows only numbers, switches and fixed words, so a key that is added later stays private.
func (s setting) publicValue() string {
	switch value := s.value.Interface().(type) {
	case config.Size:
		return fmt.Sprintf("%d MiB", value>>20)
	case int, float64, bool:
		return fmt.Sprint(value)
	}
	if s.isChoice {
		return fmt.Sprint(s.value.Interface())
	}
	if s.value.Kind() == reflect.Slice {
		return fmt.Sprintf("a list of %d", s.value.Len())
	}
	if s.name == "vmm" {
		if backend, err := backends.Choose(s.value.String()); err == nil {
			return backend.Name
		}
	}
	return "set"
}

func (w *reportWriter) workstation(state control.State, err error) {
	if errors.Is(err, control.ErrNotRunning) {
		w.line("not running")
		return
	}
	if err != nil {
		w.failure(err)
		return
	}
	w.line("phase: %s, under %s/%s", state.Phase, state.VMM, state.Accelerator)
	activities := map[control.Activity]int{}
	for _, session := range state.Sessions {
		activities[session.State]++
	}
	w.line("sessions: %d", len(state.Sessions))
	for _, activity := range slices.Sorted(maps.Keys(activities)) {
		w.line("  %s: %d", activity, activities[activity])
	}
	w.line("workspaces: %d, with %d of %d MiB in use", len(state.Workspaces.Workspaces), state.Workspaces.Used>>20, state.Workspaces.Cap>>20)
	w.line("waiting questions: %d", len(state.Egress.Questions))
	w.line("open connections: %d", state.Egress.OpenCount)
	w.line("pauses: %d", len(state.Oversight.Pauses))
	w.problem("detail", state.Detail)
	w.problem("rules", state.Egress.Problem)
	w.problem("journal", state.Oversight.Unrecorded)
	w.problem("sync", state.Workspaces.Problem)
}

func (w *reportWriter) problem(label, text string) {
	if text != "" {
		w.line("%s: %s", label, w.scrubber.text(text))
	}
}

// journalSummary is all that a report takes from the journal.
type journalSummary struct {
	counts map[event.Kind]int
	// hosts are the names with no dot that sessions tried to reach. Their shape does not give them away.
	hosts map[string]bool
	err   error
}

func summarizeJournal(project config.Project) journalSummary {
	const maxHosts = 500
	summary := journalSummary{counts: map[event.Kind]int{}, hosts: map[string]bool{}}
	summary.err = journal.Events(project.JournalDir(), journal.Filter{}, func(e event.Event) {
		summary.counts[e.Kind]++
		host, _, _ := strings.Cut(e.Target, ":")
		if e.Kind == event.Egress && !strings.Contains(host, ".") && len(summary.hosts) < maxHosts {
			summary.hosts[host] = true
		}
	})
	return summary
}

func (w *reportWriter) journal(summary journalSummary) {
	for _, kind := range event.Kinds {
		w.line("%s: %d", kind, summary.counts[kind])
	}
	if summary.err != nil {
		w.failure(summary.err)
	}
}

// part says which end of a long file matters: a log's latest records, or the cause at the top of a crash.
type part int

const (
	keepStart part = iota
	keepEnd
)

func (w *reportWriter) excerpt(path string, keep part) {
	text, whole, err := readLines(path, keep)
	if errors.Is(err, fs.ErrNotExist) || err == nil && whole && text == "" {
		w.line("empty")
		return
	}
	if err != nil {
		w.failure(err)
		return
	}
	var lines []string
	size := 0
	for _, line := range w.scrubber.lines(text) {
		line = safeLine(line)
		lines = append(lines, line)
		size += len(line)
	}
	// Escapes and placeholders can make the lines longer than they were in the file.
	for size > maxExcerpt {
		drop := 0
		if keep == keepStart {
			drop = len(lines) - 1
		}
		size -= len(lines[drop])
		lines = slices.Delete(lines, drop, drop+1)
		whole = false
	}
	if !whole {
		w.line("(only a part of it)")
	}
	w.out.WriteString(strings.Join(lines, ""))
}

// readLines reads up to maxExcerpt bytes of a file. It drops a line that the limit cuts, because
// half of a secret would not be recognised.
func readLines(path string, keep part) (text string, whole bool, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", false, err
	}
	if !info.Mode().IsRegular() {
		return "", false, errors.New("it is not an ordinary file")
	}
	file, err := os.Open(path)
	if err != nil {
		return "", false, err
	}
	defer file.Close()
	size := min(info.Size(), maxExcerpt)
	var start int64
	if keep == keepEnd {
		start = info.Size() - size
	}
	data, err := io.ReadAll(io.NewSectionReader(file, start, size))
	whole = size == info.Size()
	switch {
	case whole:
	case keep == keepEnd:
		_, data, _ = bytes.Cut(data, []byte("\n"))
	default:
		data = data[:bytes.LastIndexByte(data, '\n')+1]
	}
	return string(data), whole, err
}

// latestCrash is the file with the last thing that any workstation wrote to its stderr.
func latestCrash(project config.Project) string {
	present, presentErr := os.Stat(CrashFile(project))
	_, earlierErr := os.Stat(EarlierCrashFile(project))
	if earlierErr == nil && (presentErr != nil || present.Size() == 0) {
		return EarlierCrashFile(project)
	}
	return CrashFile(project)
}
