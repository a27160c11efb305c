package replay

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"atelier/sessions/screen"
)

// ErrNone means that a session has no recording.
var ErrNone = errors.New("no recording: the session had no terminal, or newer recordings took its room")

// gap stands for parts that were dropped. It is never stored.
const gap = 'g'

type frame struct {
	kind    byte
	at      time.Time
	payload []byte // valid until the next frame
}

func (f frame) size() (cols, rows int) {
	return int(binary.BigEndian.Uint16(f.payload)), int(binary.BigEndian.Uint16(f.payload[2:]))
}

// play calls each for every frame until it returns false. The first frame is a resize.
func play(root, session string, each func(frame) bool) error {
	dir := filepath.Join(root, filepath.Base(session))
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var parts []int
	for _, entry := range entries {
		if part, err := strconv.Atoi(entry.Name()); err == nil {
			parts = append(parts, part)
		}
	}
	slices.Sort(parts)
	played := false
	going := true
	for i, part := range parts {
		afterGap := played && part != parts[i-1]+1
		err := playPart(partPath(dir, part), func(f frame) bool {
			if afterGap {
				afterGap = false
				going = each(frame{kind: gap, at: f.at})
			}
			played = played || f.kind == resize
			if played && going {
				going = each(f)
			}
			return going
		})
		if err != nil || !going {
			return err
		}
	}
	if !played {
		return ErrNone
	}
	return nil
}

// playPart stops quietly at a torn frame, which is how a crash or a full disk ends a part.
func playPart(path string, each func(frame) bool) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	in := bufio.NewReaderSize(file, 64<<10)
	var version int
	if _, err := fmt.Fscanf(in, versionLine, &version); err != nil {
		return nil
	}
	if version > formatVersion {
		return fmt.Errorf("%s has format %d, and this Atelier reads format %d: update Atelier", path, version, formatVersion)
	}
	var header [frameHeader]byte
	var payload []byte
	for {
		if _, err := io.ReadFull(in, header[:]); err != nil {
			return unlessAtEnd(err)
		}
		kind := header[0]
		size := binary.BigEndian.Uint32(header[9:])
		if size > maxPayload || kind != output && (kind != resize || size != 4) {
			return fmt.Errorf("the recording %s is damaged", path)
		}
		payload = slices.Grow(payload[:0], int(size))[:size]
		if _, err := io.ReadFull(in, payload); err != nil {
			return unlessAtEnd(err)
		}
		if !each(frame{kind, time.Unix(0, int64(binary.BigEndian.Uint64(header[1:]))), payload}) {
			return nil
		}
	}
}

func unlessAtEnd(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil
	}
	return err
}

// ErrDropped means that a moment lies in the part of a long recording that was not kept.
var ErrDropped = errors.New("that part of the recording was dropped to keep it within its cap")

// ScreenAt returns a session's screen as it was at a moment, or at its end for the zero time.
func ScreenAt(root, session string, moment time.Time) (screen.Frame, error) {
	var s *screen.Screen
	dropped := false
	err := play(root, session, func(f frame) bool {
		switch late := !moment.IsZero() && f.at.After(moment); {
		case s == nil:
			cols, rows := f.size()
			s = screen.New(cols, rows, io.Discard)
		case late && f.kind == gap:
			dropped = true
			return false
		case late:
			return false
		case f.kind == gap:
			cols, rows := s.Size()
			s = screen.New(cols, rows, io.Discard)
		case f.kind == resize:
			s.Resize(f.size())
		default:
			_, _ = s.Write(f.payload)
		}
		return true
	})
	if err != nil {
		return screen.Frame{}, err
	}
	if dropped {
		return screen.Frame{}, ErrDropped
	}
	return s.Frame(), nil
}

// Text returns a screen's lines down to the last that is not blank, with their colours or without.
func Text(frame screen.Frame, styled bool) string {
	lines := frame.Lines
	for len(lines) > 0 && lines[len(lines)-1].String() == "" {
		lines = lines[:len(lines)-1]
	}
	var out strings.Builder
	for _, line := range lines {
		if cells := line.Cells(); styled {
			out.WriteString(screen.Render(cells, len(cells), ansi.WcWidth))
		} else {
			out.WriteString(line.String())
		}
		out.WriteByte('\n')
	}
	return out.String()
}
