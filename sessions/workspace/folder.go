package workspace

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	"atelier/guest/rpc"
	"atelier/guest/wire"
	"atelier/sessions/workspace/content"
	"atelier/sessions/workspace/stored"
)

// Folder keeps a copy of another folder of the host's on the VM's disk, for cages to read. It is read,
// judged and watched as a project is, by a Project that has no workspaces and copies no git history.
// Nothing ever comes back from the guest.
type Folder struct {
	p *Project
	// name is the copy's on the VM's disk, and wanted reports whether a cage has it.
	name   string
	wanted func() bool
	// claim reserves the copy's room on that disk, or says why there is none.
	claim func(size int64) error

	// Project.mu guards these.
	queue  *queue
	copy   folderCopy
	guest  *guest
	queued bool
	// following is set once Follow runs, and mounted once a cage may have the copy.
	following, mounted bool
	problem            error
}

// folderCopy is what the VM's disk has of a folder. It is stored only while that is certain, from
// an orderly stop to the next mount. After a crash the copy is made anew.
type folderCopy struct {
	// Image names the image that was sent, and Pushed holds what differs from it.
	Image  string   `cbor:"image"`
	Pushed versions `cbor:"pushed"`
}

// uncertain stands for a file whose delivery was cut short.
var uncertain = content.Entry{Size: -1}

// OpenFolder reads a folder, whose state is kept in dir. It needs no guest. Edits are carried to the
// copy only while wanted is true; it is called under a lock, and must not wait. claim is asked before the copy changes its size,
// with the limit on all folders together.
func OpenFolder(ctx context.Context, folder, dir, name string, wanted func() bool, claim func(size, limit int64) error, options Options) (*Folder, error) {
	p, err := Open(ctx, folder, dir, options)
	if err != nil {
		return nil, err
	}
	f := &Folder{p: p, name: wire.FolderPrefix + name, wanted: wanted, queue: newQueue(p)}
	f.claim = func(size int64) error { return claim(size, p.options.Cap/2) }
	if _, err := stored.Read(p.file("copy"), &f.copy); err != nil || f.copy.Image != p.state.Image {
		f.copy = folderCopy{}
	}
	p.background(func() { p.shown = f })
	p.Watch()
	return f, nil
}

// Name is the copy's on the VM's disk.
func (f *Folder) Name() string { return f.name }

// Read brings the host's side up to date. It needs no guest, so it can be done during the boot.
// It calls copying if the whole folder has to be copied.
func (f *Folder) Read(ctx context.Context, copying func()) error {
	p := f.p
	c, err := p.begin(ctx)
	if err != nil {
		return err
	}
	defer c.end()
	if p.image != nil {
		if err := p.refresh(p.life); err != nil {
			return err
		}
	}
	if f.following {
		return nil
	}
	// One image is sent sooner than many files. Nor may a new copy start with what has since been left out.
	// And only a new image gives back the room of what has been replaced.
	if f.copy.Image == "" || len(f.behind()) > 100+len(p.image.Names)/10 || f.claim(f.sizeWith(f.behind())) != nil {
		f.copy = folderCopy{}
		copying()
		if err := p.buildImage(c.ctx); err != nil {
			return err
		}
	}
	f.following = true
	go p.Follow()
	return nil
}

// checkSize keeps a folder from filling the disk that the workspaces need.
func (f *Folder) checkSize(files []foundPath) error {
	var size int64
	for _, file := range files {
		size += file.Length
	}
	return f.claim(size)
}

// sizeWith is the room that the copy takes once some files are up to date. The image stays whole beneath them.
func (f *Folder) sizeWith(names []string) (size int64) {
	for _, file := range f.p.image.Files {
		size += file.Size
	}
	for _, pushed := range f.copy.Pushed {
		size += max(pushed.Size, 0)
	}
	for _, name := range names {
		size += f.due(name).Size - max(f.copy.Pushed[name].Size, 0)
	}
	return size
}

// Mount makes the copy ready for cages, and as new as the last Read. The guest must be up.
func (f *Folder) Mount(ctx context.Context) error {
	c, err := f.p.begin(ctx)
	if err != nil {
		return err
	}
	defer c.end()
	jobErr := ErrClosed
	c.timeLeft = f.p.limits.transfer
	if err := c.wait(f.queue, f.queue.start(func() { jobErr = f.update() }), anyLag); err != nil {
		return err
	}
	return jobErr
}

// update fails only if the copy cannot be used. A file that the guest refuses is tried again later.
func (f *Folder) update() (err error) {
	if f.guest == nil {
		err = f.connect()
	}
	f.problem = err
	if err == nil {
		f.problem = f.push()
	}
	if f.guest != nil && f.guest.lost != nil {
		err = f.guest.lost
		if violation, is := errors.AsType[*rpc.ProtocolError](err); is && f.p.options.Broken != nil {
			f.p.options.Broken(violation)
		}
		f.guest.close()
		f.guest = nil
	}
	if f.problem != nil {
		time.AfterFunc(retryTime, func() { f.p.background(f.queueUpdate) })
	}
	return err
}

// queueUpdate queues an update, unless one is waiting already or no cage would see it.
func (f *Folder) queueUpdate() {
	if f.queued || !f.mounted || !f.wanted() {
		return
	}
	f.queued = true
	f.queue.start(func() {
		f.queued = false
		_ = f.update() // kept as the problem
	})
}

func (f *Folder) connect() error {
	p := f.p
	if err := stored.Write(p.file("copy"), &folderCopy{}); err != nil {
		return err
	}
	fresh := f.copy.Image == ""
	if fresh {
		if err := f.send(); err != nil {
			return err
		}
	}
	var reply wire.MountReply
	var conn *rpc.Conn
	err := f.queue.callSilently(func(ctx context.Context) (err error) {
		reply, conn, err = wire.Mount.Open(ctx, p.options.Dial, wire.MountRequest{Workspace: f.name, Create: fresh})
		return err
	})
	if err != nil {
		if !f.mounted {
			f.copy = folderCopy{} // it may be damaged
		}
		return err
	}
	life, end := context.WithCancel(p.connected)
	context.AfterFunc(life, func() { _ = conn.Close() })
	if reply.Missing && !fresh {
		end()
		f.copy = folderCopy{}
		return f.connect()
	}
	f.guest = newGuest(f.queue, conn, end)
	f.mounted = true
	return nil
}

// send replaces whatever the VM's disk has with the image.
func (f *Folder) send() error {
	if err := f.queue.dropFromDisk(f.name); err != nil {
		return err
	}
	if err := f.queue.addLayer(f.name, f.p.imagePath()); err != nil {
		return errors.Join(err, f.queue.dropFromDisk(f.name)) // a part may be filling the disk
	}
	f.copy = folderCopy{Image: f.p.state.Image, Pushed: versions{}}
	return nil
}

// due is the version of a file that cages are to see.
func (f *Folder) due(name string) content.Entry {
	if f.p.leftOut(name) {
		return content.Entry{}
	}
	return f.p.hostAt(name).Entry
}

// behind lists the files of the copy that are not as they should be.
func (f *Folder) behind() []string {
	p := f.p
	leftOut := p.namesBelow(sortedKeys(p.state.LeftOut), maps.Keys(p.state.Host))
	names := union(maps.Keys(p.state.Host), maps.Keys(f.copy.Pushed), slices.Values(leftOut))
	return slices.DeleteFunc(names, func(name string) bool {
		there, pushed := f.copy.Pushed[name]
		if !pushed {
			there = p.image.at(name).Entry
		}
		return there == f.due(name)
	})
}

func (f *Folder) push() error {
	p := f.p
	var removals, files []delivery
	due := versions{}
	names := f.behind()
	full := f.claim(f.sizeWith(names))
	if full != nil {
		// What has gone, or has become a secret, is still taken away.
		names = slices.DeleteFunc(names, func(name string) bool { return f.due(name).Exists() })
	}
	for _, name := range names {
		due[name] = f.due(name)
		f.copy.Pushed[name] = uncertain
		file := p.delivery(name, due[name])
		file.request.Flags = wire.Force
		file.request.Time = p.hostAt(name).Stamp.Modified
		if due[name].Exists() {
			files = append(files, file)
		} else {
			removals = append(removals, file)
		}
	}
	// Removals go first, as a file may become a folder.
	files = append(removals, files...)
	refusals, err := f.guest.deliver(files...)
	if err != nil {
		return err
	}
	for i, refusal := range refusals {
		if name := files[i].request.Path; refusal == nil {
			p.put(f.copy.Pushed, name, due[name])
		} else {
			err = refusal
		}
	}
	return errors.Join(full, err)
}

// Problem says why the copy does not follow the folder, if it does not.
func (f *Folder) Problem() string {
	f.p.mu.Lock()
	defer f.p.mu.Unlock()
	return textOf(errors.Join(f.p.host.problem, f.problem))
}

// News tells, once, of the files that look secret.
func (f *Folder) News() (news []string) {
	p := f.p
	p.background(func() {
		_, secret, tracked, _ := p.untoldOmissions()
		news = appendNews(news, secret, "left out, as likely secrets: %s")
		news = appendNews(news, tracked, "shown because git tracks them, though they look secret: %s")
	})
	return news
}

// Disconnect is the last use of the guest. It lets the next start keep the copy.
func (f *Folder) Disconnect(ctx context.Context) {
	c, err := f.p.beginAlways(ctx)
	if err != nil {
		return
	}
	defer c.end()
	defer f.p.disconnect(errHalted)
	done := f.queue.start(func() {
		if f.guest == nil || !f.guest.flushNow() {
			return
		}
		f.mounted = false
		if err := stored.Write(f.p.file("copy"), &f.copy); err != nil {
			slog.Warn("a folder will be copied anew", "error", err)
		}
	})
	_ = c.wait(f.queue, done, f.p.limits.silence) // then it is as after a crash
}

// Close stops following the folder. The copy stays on the VM's disk.
func (f *Folder) Close() { f.p.Close() }
