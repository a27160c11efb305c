package workspace

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"atelier/guest/rpc"
	"atelier/guest/wire"
	"atelier/sessions/workspace/content"
	"atelier/sessions/workspace/disk"
)

func (p *Project) reachable() bool {
	return p.options.Dial != nil && p.connected.Err() == nil && !p.halted()
}

func (p *Project) halted() bool { return p.options.Halted != nil && p.options.Halted() }

func (s *space) online() bool { return s.guest != nil && s.p.reachable() }

// mount connects to a workspace, first making it if the VM's disk lacks it.
func (s *space) mount() error {
	if err := s.awaitDiskName(); err != nil {
		return err
	}
	request := wire.MountRequest{Workspace: s.Name, Create: !s.Made}
	if !s.Made {
		// An earlier try may have left a part.
		if err := s.queue.dropFromDisk(s.Name); err != nil {
			return err
		}
		if err := s.provision(); err != nil {
			return err
		}
	}
	request.Unwatched = slices.DeleteFunc(sortedKeys(s.Skipped), s.knownFolders())
	request.Unwatched = request.Unwatched[:min(len(request.Unwatched), 5000)]
	var conn, signals *rpc.Conn
	err := s.queue.callSilently(func(ctx context.Context) (err error) {
		conn, signals, err = openMount(ctx, s.p.options.Dial, request)
		return err
	})
	if errors.Is(err, errNotOnDisk) && s.Made {
		s.tell("the VM's disk no longer had it, so it was made again from the host's copy, without its ignored files and its home")
		s.Made = false
		return s.mount()
	}
	if err != nil {
		return err
	}
	s.connect(conn, signals)
	if err := s.p.save(); err != nil {
		s.disconnect() // no cage may write to it until a crash would be noticed
		return err
	}
	return nil
}

var errNotOnDisk = errors.New("the VM's disk does not have it")

// openMount returns a workspace's connection for files, and the one that signals its changes.
func openMount(ctx context.Context, dial rpc.Dialer, request wire.MountRequest) (conn, signals *rpc.Conn, err error) {
	reply, conn, err := wire.Mount.Open(ctx, dial, request)
	if err != nil {
		return nil, nil, err
	}
	if reply.Missing {
		_ = conn.Close()
		return nil, nil, errNotOnDisk
	}
	_, signals, err = wire.AwaitChanges.Open(ctx, dial, request.Workspace)
	if err != nil {
		_ = conn.Close()
		return nil, nil, err
	}
	return conn, signals, nil
}

func (s *space) connect(conn, signals *rpc.Conn) {
	life, end := context.WithCancel(s.p.connected)
	context.AfterFunc(life, func() {
		_ = conn.Close()
		_ = signals.Close()
	})
	s.guest = newGuest(s.queue, conn, end)
	s.Made, s.Open = true, true
	s.problem = nil
	if !s.Recover {
		clear(s.Gone)
	}
	s.Seen = cmp.Or(s.Seen, time.Now().UnixNano())
	for _, l := range s.Links {
		l.dirty = s.Rescan || l.Lost
	}
	s.p.running.Go(func() { s.follow(signals) })
}

// dropLostConnection forgets a connection that has failed, so that the next sync makes a new one.
func (s *space) dropLostConnection() {
	if s.guest == nil || s.guest.lost == nil {
		return
	}
	if violation, is := errors.AsType[*rpc.ProtocolError](s.guest.lost); is && s.p.options.Broken != nil {
		s.p.options.Broken(violation)
	}
	s.disconnect()
	s.Rescan = true
}

func (s *space) disconnect() {
	if s.guest != nil {
		s.guest.close()
		s.guest = nil
	}
}

// provision gives a new workspace the layer that turns the image into the project as it is now.
func (s *space) provision() error {
	p := s.p
	scratch, err := p.scratch()
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	files, err := p.changesSinceImage()
	if err != nil {
		return err
	}
	var sized []foundPath
	for _, file := range files {
		sized = append(sized, foundPath{stamp: stamp{Length: file.Size}})
	}
	repos, gitFiles, err := p.seed(p.life, scratch, p.image.Repos, sized)
	if err != nil {
		return err
	}
	for folder := range p.image.Repos {
		if _, kept := repos[folder]; !kept {
			gitFiles = append(gitFiles, disk.Whiteout(join(folder, ".git")))
		}
	}
	// The project may change while the layer is sent, so what the layer holds is noted first.
	clear(s.Unpushed)
	clear(s.Versions)
	for _, name := range union(maps.Keys(s.Work), maps.Keys(p.state.Host)) {
		if there := p.hostAt(name).Entry; there != s.work(name) {
			s.Unpushed[name] = pendingPush{Guest: there, Base: s.base(name)}
		} else {
			s.Versions[name] = fileVersion{ID: fromBelow}
		}
	}
	files = append(files, gitFiles...)
	if len(files) > 0 {
		if err := s.sendLayer(filepath.Join(scratch, "layer"), files); err != nil {
			return err
		}
	}
	for folder, seed := range repos {
		s.linkTo(folder, seed)
	}
	s.Rescan, s.Recover, s.Unsurveyed = false, false, false
	return nil
}

// changesSinceImage lists what differs between the image and the project.
func (p *Project) changesSinceImage() (files []*disk.File, err error) {
	var gone []*disk.File
	for _, name := range sortedKeys(p.state.Host) {
		switch host := p.state.Host[name]; {
		case host.Entry == p.image.at(name).Entry:
		case !host.Exists():
			for range p.vanishedFolders(name) {
				name = parent(name)
			}
			gone = append(gone, disk.Whiteout(name))
		default:
			file := &disk.File{Path: name, Mode: host.Stamp.Mode, Modified: time.Unix(0, host.Stamp.Modified), Size: host.Size}
			if host.Kind == content.Link {
				file.Mode = fs.ModeSymlink | fs.ModePerm
				file.Data, err = p.store.Read(host.Entry)
			} else {
				file.Source, err = p.store.Own(host.Entry)
			}
			if err != nil {
				return nil, err
			}
			files = append(files, file)
		}
	}
	return append(files, gone...), nil
}

// vanishedFolders counts the folders above a path that the project does not have.
func (p *Project) vanishedFolders(name string) (count int64) {
	for folder := range upwards(parent(name)) {
		if info, err := os.Lstat(p.hostPath(folder)); err == nil && info.IsDir() {
			break
		}
		count++
	}
	return count
}

func (s *space) sendLayer(name string, files []*disk.File) error {
	if err := disk.Write(name, files, nil); err != nil {
		return err
	}
	if err := checkUnchanged(files); err != nil {
		return err
	}
	return s.queue.addLayer(s.Name, name)
}

// addLayer sends the guest the image in a file.
func (q *queue) addLayer(workspace, file string) error {
	layer, err := os.Open(file)
	if err != nil {
		return err
	}
	defer layer.Close()
	return q.callSilently(func(ctx context.Context) error {
		_, conn, err := wire.AddLayer.Open(ctx, q.p.options.Dial, workspace)
		if err != nil {
			return err
		}
		defer conn.Close()
		_, err = rpc.Upload[rpc.Nothing](ctx, conn, meteredUpload{layer, &q.meter})
		return err
	})
}
