// Package project does what needs no VM: it keeps the journal, opens the workspaces, and stores the
// user's decisions (rules, trust, grants, answers to offers). Each decision is journalled.
package project

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"sync"

	"atelier/sessions/config"
	"atelier/sessions/event"
	"atelier/sessions/journal"
	"atelier/sessions/journal/explain"
	"atelier/sessions/journal/texts"
	"atelier/sessions/workspace"
)

// Options tie a project to its workstation.
type Options struct {
	// WorkspaceOf names the workspace of a session, if it has one.
	WorkspaceOf func(session string) string
	// Tie adds to an effect the tool call that caused it.
	Tie func(event.Event) event.Event
	// Recorded hears of each event once it is in the journal. It must not wait.
	Recorded func(event.Event)
	// Files are the workspaces' ties to the VM. The settings and the journal are added to them.
	Files workspace.Options
}

// Project is a project that this process has open.
type Project struct {
	Journal *journal.Journal

	config   config.Project
	options  Options
	running  bool
	followed followed
	texts    *texts.Writer

	opening sync.Mutex
	files   *workspace.Project
	closed  bool
}

// Open opens a project's journal. The caller must hold its Lock.
func Open(project config.Project, options Options) (*Project, error) {
	log, err := journal.Open(project.JournalDir())
	if err != nil {
		return nil, err
	}
	if err := texts.DropAfter(project.TextsDir(), log.LastSeq()); err != nil {
		slog.Warn("the texts of lost records were not removed", "error", err)
	}
	return &Project{Journal: log, config: project, options: options, followed: newFollowed(), texts: &texts.Writer{Dir: project.TextsDir()}}, nil
}

// Record is the one way into the journal. It returns the event with its seq, and never waits for the guest.
func (p *Project) Record(e event.Event) event.Event {
	e.Routine = e.Routine || explain.Routine(e)
	if e.Workspace == "" && e.Session != "" {
		e.Workspace = p.options.WorkspaceOf(e.Session)
	}
	if e.IsEffect() {
		e = p.options.Tie(e)
	}
	e = p.write(e)
	p.options.Recorded(e)
	return e
}

// write puts an event's text beside the journal. A text that cannot be kept stops nothing.
func (p *Project) write(e event.Event) event.Event {
	if e.Text == "" {
		return p.Journal.Record(e)
	}
	written, err := p.texts.Add(e.Text, func() event.Event { return p.Journal.Record(e) })
	if err != nil {
		slog.Warn("the text of an event was not kept", "seq", written.Seq, "error", err)
	}
	return written
}

// Emit is Record for a caller that needs no seq.
func (p *Project) Emit(e event.Event) { p.Record(e) }

// Files returns the workspaces. They are opened on first use, which a command about rules never comes to.
func (p *Project) Files(ctx context.Context) (*workspace.Project, error) {
	p.opening.Lock()
	defer p.opening.Unlock()
	switch {
	case p.closed:
		return nil, errors.New("the project has been closed; try again")
	case p.files != nil:
		return p.files, nil
	}
	settings, err := p.config.Load()
	if err != nil {
		return nil, err
	}
	dirs := p.config.Dirs
	options := p.options.Files
	options.Include = settings.Include
	options.Cap = int64(settings.Disk)
	options.Private = []string{dirs.State, dirs.Cache, dirs.Config}
	options.Record = p.Emit
	files, err := workspace.Open(ctx, p.config.Root, filepath.Join(p.config.State, "files"), options)
	if err != nil {
		return nil, err
	}
	p.files = files
	return files, nil
}

// Close closes the workspaces and then the journal. An error means that some events are not on disk.
func (p *Project) Close() error {
	p.opening.Lock()
	defer p.opening.Unlock()
	p.closed = true
	if p.files != nil {
		p.files.Close()
	}
	err := p.Journal.Close()
	if p.running && err == nil {
		_ = os.Remove(p.runningFile()) // if it stays, the next start only finds that no session was lost
	}
	return err
}
