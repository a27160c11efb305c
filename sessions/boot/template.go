// Package boot prepares what a VM starts from: the images, and the snapshot that all projects share.
package boot

import (
	"context"
	"fmt"

	"atelier/guest/wire"
	"atelier/sessions/config"
	"atelier/sessions/escape"
	"atelier/vm"
	"atelier/vm/backends"
	"atelier/vm/image"
	"atelier/vm/snapshot"
)

// Hypervisor is a back end that works on this host.
type Hypervisor struct {
	vm.Backend
	Accelerator vm.Accelerator
}

// Check says what this host lacks for a back end, if anything.
func Check(backend vm.Backend) (Hypervisor, error) {
	accelerator, err := backend.Check()
	return Hypervisor{backend, accelerator}, err
}

// Choose is Check for the back end of that name, or with no name for the system's usual one.
func Choose(name string) (Hypervisor, error) {
	backend, err := backends.Choose(name)
	if err != nil {
		return Hypervisor{}, err
	}
	return Check(backend)
}

// Template describes a machine that has nothing of any project.
type Template struct {
	hypervisor Hypervisor
	config     vm.Config
	// coldKernel is unpacked, which starts sooner. A snapshot has the one that places itself at random.
	coldKernel string
	slot       snapshot.Slot // "" where the hypervisor cannot save
	dropped    chan struct{}
}

// Toolbox is the path of the standard toolbox's image, which changes with its recipe.
func (t *Template) Toolbox() string { return t.config.Disks.Toolbox }

// NewTemplate builds the images, unless the cache has them.
func NewTemplate(ctx context.Context, dirs config.Dirs, settings config.Settings, hypervisor Hypervisor, progress image.Progress) (*Template, error) {
	cpus, memory, err := settings.Shape()
	if err != nil {
		return nil, err
	}
	var images image.Set
	if hypervisor.Kernel != vm.NoKernel {
		images, err = image.Ensure(ctx, dirs.ImageCache(), progress)
		if err != nil {
			return nil, err
		}
		images = images.In(hypervisor.Kernel)
	}
	t := &Template{hypervisor: hypervisor, coldKernel: images.PlainKernel, dropped: make(chan struct{}, 1), config: vm.Config{
		Accelerator: hypervisor.Accelerator, CPUs: cpus, MemoryMiB: memory, GuestPort: wire.GuestPort,
		Kernel: images.Kernel, Initramfs: images.Initramfs, Disks: vm.Disks{System: images.System, Toolbox: images.Toolbox},
	}}
	machine, err := hypervisor.New(t.config)
	if err != nil {
		return nil, err
	}
	if saver, saves := machine.(vm.Saver); saves {
		t.slot = snapshot.For(dirs.SnapshotCache(), saver, images.ID, t.config)
	}
	return t, nil
}

// Project is what one project adds to a Template.
type Project struct {
	// Dir is for the machine's sockets.
	Dir string
	// Base and Data are the project's disks.
	Base, Data string
}

func (t *Template) configFor(project Project) vm.Config {
	config := t.config
	config.Dir = project.Dir
	config.Disks.Base = project.Base
	config.Disks.Data = project.Data
	return config
}

// Cold returns a machine that boots its kernel. It has not been started.
func (t *Template) Cold(project Project) (vm.Machine, error) {
	config := t.configFor(project)
	config.Kernel = t.coldKernel
	return t.hypervisor.New(config)
}

// Restored returns a machine that starts from the snapshot. It has not been started.
func (t *Template) Restored(project Project) (vm.Machine, error) {
	config := t.configFor(project)
	config.Snapshot = string(t.slot)
	return t.hypervisor.New(config)
}

// WithConsole adds the last lines of a machine's console to its failure.
func WithConsole(what string, cause error, machine vm.Machine) error {
	if console := machine.Console(); console != "" {
		return fmt.Errorf("%s: %w. The last lines of its console:\n%s", what, cause, escape.Block(console))
	}
	return fmt.Errorf("%s: %w", what, cause)
}
