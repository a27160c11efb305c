package sessions

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"atelier/guest/rpc"
	"atelier/guest/wire"
	"atelier/sessions/attention"
	"atelier/sessions/boot"
	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/equip"
	"atelier/sessions/project"
	"atelier/sessions/server"
	"atelier/sessions/services"
	"atelier/sessions/sudo"
	"atelier/vm"
	"atelier/vm/image"
)

// theOwner is whoever can open the control socket.
var theOwner = control.Person{Role: control.Owner}

// Serve runs a project's workstation until it is stopped, left empty or broken, or ctx ends.
// If another process serves the project, it calls Listening and returns at once.
func Serve(ctx context.Context, options Options) error {
	lock, err := project.Lock(ctx, options.Project)
	if errors.Is(err, project.ErrServed) {
		options.listening()
		return nil
	} else if err != nil {
		return options.failed(err)
	}
	w, listener, err := setUp(options)
	if err != nil {
		defer lock.Close()
		return options.failed(err)
	}
	defer context.AfterFunc(ctx, w.life.Stop)()

	// Clients are served during the boot, so that they can show its progress.
	clients := server.Serve(w.life, listener, w.api(theOwner))
	go clients.StopWhenEmpty(w.sessions.anyLive)
	options.listening()
	failure := w.runMachine()

	_ = listener.Close()
	w.closeErr = w.close()
	err = options.failed(errors.Join(failure, w.closeErr))
	_ = lock.Close() // before Stop is answered, so that a start may follow at once
	w.status.Set(control.Stopped, "")
	close(w.down)
	clients.Dismiss()
	return err
}

func (o Options) listening() {
	if o.Listening != nil {
		o.Listening()
	}
}

func (o Options) failed(err error) error {
	if err != nil {
		slog.Error("the workstation failed", "error", err)
		if o.Failed != nil {
			o.Failed(err)
		}
	}
	return err
}

// setUp does what can fail before there is a client to tell.
func setUp(options Options) (_ *workstation, _ net.Listener, err error) {
	settings, err := options.Project.Dirs.Settings()
	if err != nil {
		return nil, nil, err
	}
	var hypervisor boot.Hypervisor
	if options.Backend != nil {
		hypervisor, err = boot.Check(*options.Backend)
	} else {
		hypervisor, err = boot.Choose(cmp.Or(options.VMM, settings.VMM))
	}
	if err != nil {
		return nil, nil, err
	}
	slog.Info("the workstation starts", "version", control.Version(), "vmm", hypervisor.Name, "accelerator", hypervisor.Accelerator)
	w, err := openWorkstation(options, settings, &hypervisor)
	if err != nil {
		return nil, nil, err
	}
	// An update does not reach a machine that is running, so its kernel is as old as the cache's is now.
	w.kernelBuilt = time.Now().Add(-image.KernelAge(w.Project.Dirs.ImageCache()))
	if err := w.project.MarkRunning(); err != nil {
		slog.Warn("a crash would go unnoticed", "error", err)
	}
	w.files, err = w.project.Files(w.life)
	if err != nil {
		return nil, nil, errors.Join(err, w.close())
	}
	w.files.Watch()
	w.services = services.New(w.life, w.runService)
	w.sudo = sudo.New(sudo.Workstation{
		Record: w.project.Emit, Changed: w.status.Changed, Attended: w.room.Attended, NewID: w.network.NewQuestionID,
		Lacking: func(names []string) ([]string, error) { return equip.Lacking(w.Project, names) }, Add: w.addForCage,
	})
	listener, err := control.Listen(w.Project.State)
	if err != nil {
		return nil, nil, errors.Join(err, w.close())
	}
	return w, listener, nil
}

// runMachine boots the VM, and returns when it has been stopped. An orderly end is no error.
func (w *workstation) runMachine() error {
	began := time.Now()
	if err := w.boot(); err != nil {
		w.fail(err)
	} else {
		slog.Info("the guest is ready", "after", time.Since(began).Round(time.Millisecond))
		w.status.Set(control.Running, "")
		w.runUntilStopped()
	}
	slog.Info("the VM is off")
	return w.life.Failure()
}

// boot builds the images and the project's disks side by side, and starts the VM.
func (w *workstation) boot() error {
	disks := boot.Project{Dir: filepath.Join(w.Project.State, "vm"), Data: vm.DataDisk(w.Project.State)}
	var template *boot.Template
	steps, ctx := errgroup.WithContext(w.life)
	steps.Go(func() (err error) {
		template, err = boot.NewTemplate(ctx, w.Project.Dirs, w.settings, *w.hypervisor, w.status.Progress)
		return err
	})
	steps.Go(func() (err error) {
		disks.Base, err = w.files.Image(ctx)
		if err != nil {
			return err
		}
		go w.files.Follow()
		return vm.EnsureDataDisk(disks.Data, w.files.Status().Cap)
	})
	if err := steps.Wait(); err != nil {
		return err
	}
	w.status.Progress("")
	w.equipment.Toolbox = template.Toolbox()
	if err := os.MkdirAll(disks.Dir, 0o700); err != nil {
		return err
	}
	return w.machine.Boot(w.life, template, disks, w.Cold)
}

// runUntilStopped does the work in the background, waits for the end, and stops the VM.
func (w *workstation) runUntilStopped() {
	go w.oversight.WatchForSilence(w.Deadlines.Heartbeat)
	w.life.Go(func() { w.network.Follow(w.room.Attended) })
	if !w.Project.IsScratch() {
		w.life.Go(func() { attention.Notify(w.life, w.Project, w.status.Next, w.state) })
	}
	w.life.Go(func() { w.machine.KeepSnapshot(w.life) })

	// The end of the lifetime kills every session, and cancels every call.
	<-w.life.Done()
	// A paused guest cannot take part in an orderly stop, and one under suspicion is not woken for it.
	if w.life.Failure() == nil && w.oversight.MachinePaused() == nil {
		w.shutDownGuest()
	}
	w.machine.Stop(context.Cause(w.life))
}

// shutDownGuest lets the sessions and calls end, takes the workspaces' last changes, and leaves the data disk clean.
func (w *workstation) shutDownGuest() {
	defer time.AfterFunc(w.Deadlines.Shutdown, func() { w.machine.Stop(server.ErrStopped) }).Stop()
	w.life.Drain()
	w.files.Disconnect(w.machine.Linked)
	w.folders.Disconnect(w.machine.Linked)
	if _, err := wire.Shutdown.Call(w.machine.Linked, w.dial, rpc.Nothing{}); err != nil {
		slog.Warn("the guest did not confirm that its disk is clean", "error", err) // the disk's own journal covers that
	}
}

// ServeInBackground returns once a workstation in this process listens. stop ends it, and returns its failure.
func ServeInBackground(ctx context.Context, options Options) (stop func() error, _ error) {
	ctx, cancel := context.WithCancel(ctx)
	listening, served := make(chan struct{}), make(chan error, 1)
	options.Listening = func() { close(listening) }
	go func() { served <- Serve(ctx, options) }()
	select {
	case <-listening:
	case err := <-served:
		if !isClosed(listening) {
			cancel()
			return nil, err
		}
		served <- err
	}
	return func() error {
		cancel()
		return <-served
	}, nil
}

// Connect returns a client for the methods that need no VM (see api.go). If no workstation runs,
// this process serves them, and none can start until done is called.
func Connect(ctx context.Context, p config.Project) (client control.Client, done func() error, _ error) {
	lock, err := project.Lock(ctx, p)
	if errors.Is(err, project.ErrServed) {
		return control.Connect(p.State), func() error { return nil }, nil
	} else if err != nil {
		return nil, nil, err
	}
	w, err := openWorkstation(Options{Project: p}, config.Settings{}, nil)
	if err != nil {
		return nil, nil, errors.Join(err, lock.Close())
	}
	api := w.api(theOwner)
	client = func(ctx context.Context) (net.Conn, error) {
		near, far := net.Pipe()
		go api.ServeConn(context.WithoutCancel(ctx), far) //nolint:errcheck // the caller hears of it
		return near, nil
	}
	return client, func() error { return errors.Join(w.close(), lock.Close()) }, nil
}
