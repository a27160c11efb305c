//go:build linux

// Package files keeps the workspaces on the guest's data disk, and serves their files to the host.
//
// A workspace is an overlay. Whatever changes in it lands in the overlay's upper folder, so that
// alone is watched and searched, and the cost follows the agent's work and not the project's size.
// A fork turns the upper folder into a read-only layer of both workspaces, which is searched too.
package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"

	"atelier/guest/cage"
	"atelier/guest/rpc"
	"atelier/guest/wire"
)

// Mounted is a workspace that cages can use.
type Mounted struct {
	cage.Folders
	// Upper holds all that differs from the layers below. With no such layers it is the workspace itself.
	Upper string
	// Shared are the former upper folders that lie below it, the topmost first.
	Shared []string
}

// Disk keeps workspaces. Tests have one of plain folders.
type Disk interface {
	AddLayer(name string, image io.Reader) error
	// Mount fails with fs.ErrNotExist for a workspace that it neither has nor is to create.
	Mount(name string, create bool) (Mounted, error)
	Drop(name string) error
	// Move does nothing if from has gone or to exists. It returns the size of to.
	Move(from, to string) (size int64, err error)
	// Fork makes to with the files and the home of from, which it unmounts unless that is in use.
	Fork(ctx context.Context, from, to string, inUse bool) error
	// Used is how many bytes of the disk are taken.
	Used() (int64, error)
}

// Workspaces serves the host's calls.
type Workspaces struct {
	disk Disk
	// locks holds a *sync.RWMutex for each name.
	locks sync.Map

	mu      sync.Mutex
	mounted map[string]Mounted
	served  map[string]*tree
	// occupants holds each cage's workspace.
	occupants map[Occupant]string
}

// New registers the package's calls, which need the base and data disks.
func New(mux rpc.Mux, disk Disk) *Workspaces {
	w := &Workspaces{disk: disk, mounted: map[string]Mounted{}, served: map[string]*tree{}, occupants: map[Occupant]string{}}
	wire.Mount.HandleStream(mux, w.serve)
	wire.AwaitChanges.HandleStream(mux, w.awaitChanges)
	wire.AddLayer.HandleStream(mux, func(_ context.Context, name string, accept func(rpc.Nothing) *rpc.Conn) error {
		return rpc.AcceptUpload(accept(rpc.Nothing{}), func(image io.Reader) (rpc.Nothing, error) {
			return rpc.Nothing{}, disk.AddLayer(name, image)
		})
	})
	wire.DropWorkspace.Handle(mux, func(_ context.Context, name string) (rpc.Nothing, error) {
		lock := w.lockOf(name)
		lock.Lock()
		defer lock.Unlock()
		w.forget(name)
		return rpc.Nothing{}, disk.Drop(name)
	})
	wire.MoveWorkspace.Handle(mux, func(_ context.Context, request wire.MoveRequest) (int64, error) {
		w.forget(request.From)
		return disk.Move(request.From, request.To)
	})
	wire.ForkWorkspace.Handle(mux, w.fork)
	return w
}

func (w *Workspaces) forget(name string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.mounted, name)
	delete(w.served, name)
}

// Open returns the folders of a workspace that the host has mounted.
func (w *Workspaces) Open(name string) (cage.Folders, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	mounted, found := w.mounted[name]
	if !found {
		return cage.Folders{}, fmt.Errorf("workspace %s is not mounted", name)
	}
	return mounted.Folders, nil
}

func (w *Workspaces) mount(request wire.MountRequest) (*tree, error) {
	lock := w.lockOf(request.Workspace)
	lock.RLock()
	defer lock.RUnlock()
	w.mu.Lock()
	defer w.mu.Unlock()
	mounted, found := w.mounted[request.Workspace]
	if !found {
		var err error
		if mounted, err = w.disk.Mount(request.Workspace, request.Create); err != nil {
			return nil, err
		}
		w.mounted[request.Workspace] = mounted
	}
	files, err := openTree(w.disk, mounted, request.Unwatched)
	if err == nil {
		w.served[request.Workspace] = files
	}
	return files, err
}

func (w *Workspaces) serve(_ context.Context, request wire.MountRequest, accept func(wire.MountReply) *rpc.Conn) error {
	files, err := w.mount(request)
	if errors.Is(err, fs.ErrNotExist) && !request.Create {
		accept(wire.MountReply{Missing: true})
		return nil
	}
	if err != nil {
		return fmt.Errorf("mount the workspace: %w", err)
	}
	defer files.close()
	return files.serve(wire.NewRecords(accept(wire.MountReply{})))
}

func (w *Workspaces) awaitChanges(_ context.Context, name string, accept func(rpc.Nothing) *rpc.Conn) error {
	w.mu.Lock()
	files := w.served[name]
	w.mu.Unlock()
	if files == nil {
		return fmt.Errorf("workspace %s is not mounted", name)
	}
	host := accept(rpc.Nothing{})
	go host.CloseAfterPeer()
	return files.watcher.announce(func() error { return host.WriteFrame(rpc.Data, []byte{0}) })
}
