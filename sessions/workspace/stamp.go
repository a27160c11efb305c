package workspace

import (
	"io/fs"
	"time"

	"atelier/sessions/workspace/content"
)

// stamp is what tells, without reading it, that a file is as it was.
type stamp struct {
	Length   int64       `cbor:"1,keyasint"`
	Modified int64       `cbor:"2,keyasint"`
	Changed  int64       `cbor:"3,keyasint"`
	Mode     fs.FileMode `cbor:"4,keyasint"`
}

func stampOf(info fs.FileInfo) stamp {
	return stamp{info.Size(), info.ModTime().UnixNano(), changeTime(info), info.Mode()}
}

// settled returns s if a later write is sure to change it. A file that was written within the
// clock's last tick can be written again unnoticed, so it gets a stamp that matches nothing.
func (s stamp) settled() stamp {
	tick := 20 * time.Millisecond
	if s.Changed%int64(time.Second) == 0 {
		tick = 2 * time.Second
	}
	if time.Since(time.Unix(0, s.Changed)) < tick {
		s.Changed = -1
	}
	return s
}

// hostFile is a file of the project as last read.
type hostFile struct {
	content.Entry `cbor:"1,keyasint"`
	Stamp         stamp `cbor:"2,keyasint"`
	Secret        bool  `cbor:"3,keyasint"`
	// Stored names the blob that stands for it in workspaces, if the user's git filters it.
	Stored string `cbor:"4,keyasint,omitempty"`
	// Applied is set while it is as an apply wrote it, and so holds nothing new of the user's.
	Applied bool `cbor:"5,keyasint,omitempty"`
}

// hostAt returns the host's version of a path as last read.
func (p *Project) hostAt(name string) hostFile {
	if file, ok := p.state.Host[name]; ok || p.image == nil {
		return file
	}
	return p.image.at(name)
}
