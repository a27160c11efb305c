package sessions

import (
	"context"
	"errors"
	"net"
	"path/filepath"

	"atelier/guest/rpc"
	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/event"
	"atelier/sessions/journal"
	"atelier/sessions/workspace"
	"atelier/vm"
)

func openFiles(ctx context.Context, project config.Project, mux rpc.Mux, options workspace.Options) (*workspace.Project, error) {
	settings, err := project.Load()
	if err != nil {
		return nil, err
	}
	options.Include, options.Cap = settings.Include, int64(settings.Disk)
	options.Private = []string{project.Dirs.State, project.Dirs.Cache, project.Dirs.Config}
	files, err := workspace.Open(ctx, project.Root, filepath.Join(project.State, "files"), options)
	if err != nil {
		return nil, err
	}
	control.Workspaces.Handle(mux, files.Survey)
	control.Review.Handle(mux, files.Review)
	control.ShowCommit.Handle(mux, files.ShowCommit)
	control.Patch.Handle(mux, files.Patch)
	control.Apply.Handle(mux, files.Apply)
	control.Discard.Handle(mux, files.Discard)
	control.Undo.Handle(mux, files.Undo)
	control.Rollback.Handle(mux, files.Rollback)
	control.Past.Handle(mux, files.Past)
	control.Carry.Handle(mux, files.Carry)
	control.Omissions.Handle(mux, files.Omissions)
	control.Include.Handle(mux, files.Include)
	return files, nil
}

// Connect returns a client for the methods about workspaces. Where no workstation runs, this
// process serves them, and none can start until done is called.
func Connect(ctx context.Context, project config.Project) (client control.Client, done func(), err error) {
	lock, err := lockProject(ctx, project)
	if errors.Is(err, errServed) {
		return control.Connect(project.State), func() {}, nil
	} else if err != nil {
		return nil, nil, err
	}
	log, err := journal.Open(JournalDir(project))
	if err != nil {
		return nil, nil, errors.Join(err, lock.Close())
	}
	mux := rpc.Mux{}
	files, err := openFiles(ctx, project, mux, workspace.Options{Record: func(e event.Event) { log.Record(e) }})
	if err != nil {
		return nil, nil, errors.Join(err, log.Close(), lock.Close())
	}
	client = func(ctx context.Context) (net.Conn, error) {
		near, far := net.Pipe()
		go mux.ServeConn(ctx, far) //nolint:errcheck // the caller hears of it
		return near, nil
	}
	return client, func() { files.Close(); _, _ = log.Close(), lock.Close() }, nil
}

func useFiles(w *workstation) error {
	files, err := openFiles(w.life, w.Project, w.fromClients, workspace.Options{
		Dial: w.dial, Record: w.record, Changed: w.changed, Broken: w.broken, Progress: w.progress,
		Halted: func() bool {
			return !isClosed(w.ready) || w.linked.Err() != nil || w.oversight.machinePause() != nil || w.checkRoom() != nil
		},
		Frozen: func() bool { return w.held() != nil },
	})
	if err != nil {
		return err
	}
	files.Watch()
	control.SetLive.Handle(w.fromClients, files.SetLive)
	w.onClose = append(w.onClose, files.Close)
	w.onShutdown = append(w.onShutdown, files.Part)
	w.onDescribe = append(w.onDescribe, func(state *control.State) { state.Workspaces = files.Status() })
	w.onOpen = append(w.onOpen, func(ctx context.Context, s *session) error { return s.enterWorkspace(ctx, files) })
	w.onPrepare = append(w.onPrepare, func(ctx context.Context, machine *vm.Config) (err error) {
		machine.Disks.Data = vm.DataDisk(w.Project.State)
		if machine.Disks.Base, err = files.Image(ctx); err != nil {
			return err
		}
		go files.Follow()
		return vm.EnsureDataDisk(machine.Disks.Data, files.Status().Cap)
	})
	return nil
}

func (s *session) enterWorkspace(ctx context.Context, files *workspace.Project) error {
	choice, err := s.request.Workspace, error(nil)
	if err != nil || s.open.Console {
		return err
	}
	if !s.hidden {
		if s.open.Folder, err = s.request.Folder, error(nil); err != nil {
			return err
		}
	}
	use := workspace.Use{Session: s.id, Name: choice.Name, Fresh: choice.Fresh, Throwaway: choice.Throwaway, Live: s.config.Sync == "live"}
	if choice == (control.WorkspaceChoice{}) || s.open.Join != "" {
		use.Name, use.Fresh, use.Throwaway = s.open.Workspace, false, false
	}
	select {
	case <-s.w.ready:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	files.Configure(s.config.Include)
	before, err := files.Enter(ctx, use)
	if err != nil {
		return err
	}
	if s.open.Workspace = before.Name; !s.hidden {
		s.notes = append(s.notes, files.News()...)
	}
	if before.Paused != "" {
		s.notes = append(s.notes, "nothing flows in or out: "+before.Paused+"; "+before.Command("workspace carry")+" moves the work there")
	}
	s.onEnd = append(s.onEnd, func() {
		switch after := files.Leave(s.w.linked, before.Name, s.id); {
		case after.Problem != "":
			s.parting = "workspace " + after.Name + ": " + after.Problem
		case after.Edits != before.Edits:
			s.parting = after.Parting()
		}
	})
	return nil
}
