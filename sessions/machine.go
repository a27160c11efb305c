package sessions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/pbnjay/memory"
	"golang.org/x/sync/errgroup"

	"atelier/guest/rpc"
	"atelier/guest/wire"
	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/escape"
	"atelier/vm"
	"atelier/vm/image"
)

const (
	// The times allow for software emulation on a busy host.
	bootTime     = 5 * time.Minute
	restoreTime  = time.Minute
	shutdownTime = time.Minute

	minMemory, maxDefaultMemory = 512 << 20, 4 << 30
	maxDefaultCPUs              = 8
)

// ImageCache is the folder of the images that all projects share.
func ImageCache(dirs config.Dirs) string { return filepath.Join(dirs.Cache, "images") }

// Shape returns the processors and memory of a VM: as set, or else what fits the host.
func Shape(settings config.Settings) (cpus, memoryMiB int, err error) {
	size := cmp.Or(int64(settings.Memory), min(max(int64(memory.TotalMemory()/2), minMemory), maxDefaultMemory))
	cpus = cmp.Or(settings.CPUs, min(runtime.NumCPU(), maxDefaultCPUs))
	switch {
	case size < minMemory:
		err = errors.New(`the VM needs more memory than the settings give it; set memory = "512M" or more`)
	case cpus < 1 || cpus > 255:
		err = fmt.Errorf("the settings ask for %d processors; set cpus between 1 and 255", cpus)
	}
	return cpus, int(size>>20) &^ 1, err
}

// runMachine returns when the machine and every session are over.
func (w *workstation) runMachine() error {
	go w.stopWhenEmpty()
	err := w.boot()
	if err != nil {
		w.fail(err)
	} else {
		for _, hook := range w.onReady {
			go hook()
		}
	}
	<-w.life.Done()
	w.update(func() {}) // no session is added after this

	cause := context.Cause(w.life)
	if err == nil && errors.Is(cause, errStopped) {
		w.shutDown()
	}
	w.unlink(cause)
	if err == nil {
		w.machine.Stop()
	}
	w.running.Wait()
	if errors.Is(cause, errStopped) {
		return nil
	}
	return cause
}

// fail ends the workstation at once, unless it is ending already.
func (w *workstation) fail(cause error) {
	w.update(func() {
		if w.life.Err() == nil {
			w.phase, w.detail = control.Failed, cause.Error()
		}
		w.end(cause)
	})
	w.unlink(context.Cause(w.life))
}

// configure returns the machine for a cold boot.
func (w *workstation) configure() (config vm.Config, err error) {
	var images image.Set
	steps, ctx := errgroup.WithContext(w.life)
	steps.Go(func() (err error) {
		w.template, images, err = newTemplate(ctx, w.Project.Dirs, w.settings, w.backend, w.accelerator, w.progress)
		return err
	})
	for _, hook := range w.onPrepare {
		steps.Go(func() error { return hook(ctx, &config) })
	}
	err = steps.Wait()
	w.progress("")
	disks := config.Disks
	config, config.Dir, config.Kernel = w.template.config, filepath.Join(w.Project.State, "vm"), images.PlainKernel
	config.Disks.Base, config.Disks.Data = disks.Base, disks.Data
	return config, errors.Join(err, os.MkdirAll(config.Dir, 0o700))
}

// boot returns once the guest is ready. If it fails, no machine is left.
func (w *workstation) boot() error {
	config, err := w.configure()
	if err != nil {
		return err
	}
	w.handleHello()
	if slot := w.template.slot; !w.Cold && slot.Fresh() {
		saved := config
		saved.Snapshot, saved.Kernel = string(slot), w.template.config.Kernel
		// Once the guest has greeted us the snapshot has done its part, and a cold boot would do no better.
		if err = w.startMachine(saved, restoreTime); err == nil || w.greeted.Load() || w.life.Err() != nil {
			return err
		}
		log.Printf("booting cold, because the snapshot failed: %v", errors.Join(err, slot.Drop()))
	}
	return w.startMachine(config, bootTime)
}

func (w *workstation) startMachine(config vm.Config, greetingTime time.Duration) error {
	machine, err := w.backend.New(config)
	if err != nil {
		return err
	}
	w.machine = machine
	ctx, cancel := context.WithCancelCause(w.life)
	defer cancel(nil)
	late := func(limit time.Duration) { cancel(fmt.Errorf("the guest was not ready after %v", limit)) }
	defer time.AfterFunc(bootTime, func() { late(bootTime) }).Stop()
	defer time.AfterFunc(greetingTime, func() {
		if !w.greeted.Load() {
			late(greetingTime)
		}
	}).Stop()

	calls, err := machine.Listen(wire.HostPort)
	if err == nil {
		w.serveGuest(calls)
		err = machine.Start(ctx)
	}
	if err == nil {
		go func() { cancel(machine.Wait()) }()
		select {
		case <-w.ready:
			go func() { w.fail(withConsole("the VM has gone", machine.Wait(), machine)) }()
			w.update(func() { w.phase = control.Running })
			return nil
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	machine.Stop()
	return withConsole("the VM did not start", err, machine)
}

func withConsole(what string, cause error, machine vm.Machine) error {
	if console := machine.Console(); console != "" {
		return fmt.Errorf("%s: %w. The last lines of its console:\n%s", what, cause, escape.Block(console))
	}
	return fmt.Errorf("%s: %w", what, cause)
}

// dial is the rpc.Dialer for calls to the guest. It waits for the boot.
func (w *workstation) dial(ctx context.Context) (net.Conn, error) {
	select {
	case <-w.ready:
		if pause := w.oversight.machinePause(); pause != nil {
			return nil, pausedError(pause)
		}
		if err := w.checkRoom(); err != nil {
			return nil, err
		}
		return w.machine.Dial(ctx, wire.GuestPort)
	case <-w.linked.Done():
		return nil, context.Cause(w.linked)
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// shutDown lets sessions and features finish, and leaves the data disk clean.
func (w *workstation) shutDown() {
	ctx, cancel := context.WithTimeout(w.linked, shutdownTime)
	defer cancel()
	defer context.AfterFunc(ctx, func() { w.unlink(errStopped) })()
	for _, s := range w.allSessions() {
		go s.kill(errStopped.Error())
	}
	w.running.Wait()
	for _, hook := range w.onShutdown {
		hook(ctx)
	}
	_, _ = wire.Shutdown.Call(ctx, w.dial, rpc.Nothing{}) // the disk's own journal covers a failure
}
