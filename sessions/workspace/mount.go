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
	return p.options.Dial != nil && p.life.Err() == nil && !p.halted()
}

func (p *Project) halted() bool { return p.options.Halted != nil && p.options.Halted() }

func (s *space) online() bool { return s.guest != nil && s.p.reachable() }

// mount connects to a workspace, first making it if the VM's disk lacks it.
func (s *space) mount(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, exchangeTime)
	defer cancel()
	if err := s.p.tidyDisk(ctx); err != nil {
		return err
	}
	request := wire.MountRequest{Workspace: s.Name, Create: !s.Made}
	if !s.Made {
		// An earlier try may have left a part.
		if _, err := wire.DropWorkspace.Call(ctx, s.p.options.Dial, s.Name); err != nil {
			return err
		}
		if err := s.provision(ctx); err != nil {
			return err
		}
	}
	holdsKnown := s.knownFolders()
	request.Unwatched = slices.DeleteFunc(sortedKeys(s.Skipped), holdsKnown)
	request.Unwatched = request.Unwatched[:min(len(request.Unwatched), 5000)]
	reply, conn, err := wire.Mount.Open(ctx, s.p.options.Dial, request)
	if err != nil {
		return err
	}
	if reply.Missing && s.Made {
		s.tell("the VM's disk no longer had it, so it was made again from the host's copy, without its ignored files and its home")
		_, s.Made = conn.Close(), false
		return s.mount(ctx)
	}
	_, signals, err := wire.AwaitChanges.Open(ctx, s.p.options.Dial, s.Name)
	if err != nil {
		return errors.Join(err, conn.Close())
	}
	life, end := context.WithCancel(s.p.life)
	context.AfterFunc(life, func() { _, _ = conn.Close(), signals.Close() })
	s.guest = &guest{conn: conn, close: end, halted: s.p.halted, gitFiles: map[string]map[string]gitFile{}}
	s.guest.records = wire.NewRecords(s.guest)
	s.Made, s.Open, s.problem = true, true, nil
	if !s.Recover {
		clear(s.Gone)
	}
	s.Seen = cmp.Or(s.Seen, time.Now().UnixNano())
	for _, l := range s.Links {
		l.dirty = s.Rescan || l.Lost
	}
	go s.follow(signals)
	if err := s.p.save(); err != nil {
		s.disconnect() // no cage may write to it until a crash would be noticed
		return err
	}
	return nil
}

func (s *space) disconnect() {
	if s.guest != nil {
		s.guest.close()
		s.guest = nil
	}
}

// provision gives a new workspace the layer that turns the image into the project as it is now.
func (s *space) provision(ctx context.Context) error {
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
	repos, gitFiles, err := p.seed(ctx, scratch, p.image.Repos, sized)
	if err != nil {
		return err
	}
	for folder := range p.image.Repos {
		if _, kept := repos[folder]; !kept {
			gitFiles = append(gitFiles, disk.Whiteout(join(folder, ".git")))
		}
	}
	if files = append(files, gitFiles...); len(files) > 0 {
		if err := s.sendLayer(ctx, filepath.Join(scratch, "layer"), files); err != nil {
			return err
		}
	}
	clear(s.Unpushed)
	clear(s.Versions)
	for _, name := range union(maps.Keys(s.Work), maps.Keys(p.state.Host)) {
		if there := p.hostAt(name).Entry; there != s.work(name) {
			s.Unpushed[name] = pendingPush{Guest: there, Base: s.base(name)}
		} else {
			s.Versions[name] = fileVersion{ID: fromBelow}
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
			if files = append(files, file); err != nil {
				return nil, err
			}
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

func (s *space) sendLayer(ctx context.Context, name string, files []*disk.File) error {
	if err := errors.Join(disk.Write(name, files, nil), checkUnchanged(files)); err != nil {
		return err
	}
	layer, err := os.Open(name)
	if err != nil {
		return err
	}
	defer layer.Close()
	_, conn, err := wire.AddLayer.Open(ctx, s.p.options.Dial, s.Name)
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = rpc.Upload[rpc.Nothing](ctx, conn, layer)
	return err
}
