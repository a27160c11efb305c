package journal

import (
	"fmt"
	"log/slog"
	"os"

	"github.com/dustin/go-humanize"

	"atelier/sessions/event"
)

// retention bounds a journal's size, in bytes.
type retention struct{ segment, total int64 }

var defaultRetention = retention{segment: 16 << 20, total: 1 << 30}

// dropOldest removes the oldest segments until the rest, and a full active one, fit.
func (s *store) dropOldest() []event.Event {
	s.retentionDue = false
	segments, err := listSegments(s.dir)
	if err != nil {
		slog.Warn("the journal's old records could not be listed", "error", err)
		return nil
	}
	room := s.keep.total - s.keep.segment
	kept := len(segments) - 1
	for ; kept > 0; kept-- {
		if info, err := os.Stat(segments[kept-1].path(s.dir)); err == nil {
			room -= info.Size()
		}
		if room < 0 {
			break
		}
	}
	if kept <= 0 {
		return nil
	}
	// The head is written first: Check accepts records older than the head's oldest, but not missing ones.
	s.head.Oldest = uint64(segments[kept])
	s.err = s.writeHead()
	if s.err != nil {
		return nil
	}
	for _, old := range segments[:kept] {
		// On Windows a reader can keep a segment open. The next round removes it.
		if err := os.Remove(old.path(s.dir)); err != nil {
			slog.Warn("an old part of the journal could not be removed", "error", err)
		}
	}
	return []event.Event{{Kind: event.Operator, Action: actionRetention, By: "atelier",
		Reason: fmt.Sprintf("dropped records %d to %d to keep the journal under %s",
			segments[0], s.head.Oldest-1, humanize.IBytes(uint64(s.keep.total)))}}
}
