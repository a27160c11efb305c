package workspace

import (
	"errors"
	"io/fs"
	"log/slog"
	"time"

	"atelier/sessions/workspace/review"
	"atelier/sessions/workspace/stored"
)

// state is what outlives the process. It is saved whole, so that it changes all at once.
type state struct {
	// Image names the base image.
	Image string `cbor:"image"`
	// Host holds the files that are no longer as in the image.
	Host map[string]hostFile `cbor:"host"`
	// LeftOut holds the files and folders that stay out until the user says otherwise.
	LeftOut  map[string]Reason `cbor:"left-out"`
	Included []string          `cbor:"included"`
	// Told holds the secret-looking files that the user has heard of.
	Told   set               `cbor:"told"`
	Spaces map[string]*space `cbor:"workspaces"`
	// Dropped names the workspaces that are gone but for their files on the VM's disk.
	Dropped []string `cbor:"dropped"`
	// Removed lists the workspaces that can still be brought back, oldest first.
	Removed   []*removal `cbor:"removed"`
	LastSpace int        `cbor:"last-workspace"`
	// Template is the kept result of the setup command, if there is one.
	Template template `cbor:"template"`
	// Kept holds, by repository, the commits whose history the private repository has a copy of.
	Kept map[string][]string `cbor:"kept"`
	// Objects is the size of the private repository when it was last pruned.
	Objects int64 `cbor:"objects"`
	// Filters is set once the user's git has filtered one of the project's files.
	Filters bool `cbor:"filters"`
	// Actions can be undone, the last one first. Each has a file of its own, as checkpoints do.
	Actions []review.Record `cbor:"actions"`
	LastID  int             `cbor:"last-id"`
	// Tidied is LastID, and Stored the size of the content store, when that was last tidied.
	Tidied int   `cbor:"tidied"`
	Stored int64 `cbor:"stored"`
	// Cap is the size of the VM's disk, and Used the guest's last word on it.
	Cap  int64 `cbor:"disk-size"`
	Used int64 `cbor:"disk-used"`
	// Untidy is how much has been stored since.
	Untidy int64 `cbor:"untidy"`
	// Preparing is the action whose files are being prepared, and Pending the one being written.
	Preparing int `cbor:"staging"`
	Pending   int `cbor:"pending"`
}

func (p *Project) load() error {
	p.state = state{Host: map[string]hostFile{}, LeftOut: map[string]Reason{}, Told: set{}, Spaces: map[string]*space{}, Kept: map[string][]string{}}
	version, err := stored.Read(p.file("state"), &p.state)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	for _, s := range p.state.Spaces {
		s.adopt(p)
		s.Unsurveyed = s.Unsurveyed || version == 1 && s.Made
	}
	return p.openImage()
}

func (p *Project) save() error {
	p.state.Untidy += p.store.Added.Swap(0)
	err := stored.Write(p.file("state"), &p.state)
	p.unsaved = err != nil
	return err
}

// saveSoon keeps the disk's delays out of the path from an edit to its effect.
func (p *Project) saveSoon() {
	p.revision++
	p.unsaved = true
	if p.saver == nil {
		p.saver = time.AfterFunc(time.Second, func() { p.background(p.saveAndTidy) })
	}
}

func (p *Project) saveAndTidy() {
	p.saver = nil
	if p.unsaved {
		if err := p.save(); err != nil {
			slog.Warn("cannot save the workspaces' state", "error", err)
			return
		}
	}
	p.tidy()
}

// readRecord reads an action or a checkpoint.
func (p *Project) readRecord(id int) (*action, error) {
	a := &action{}
	_, err := stored.Read(p.recordFile(id), a)
	return a, err
}
