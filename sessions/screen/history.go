package screen

import "bytes"

// The limits on what is kept of the lines that scrolled away.
const (
	MaxHistory      = 10_000
	maxHistoryBytes = 8 << 20
)

// history is a ring of packed lines. A new line reuses the memory of the one it replaces.
type history struct {
	ring         []Line
	first, count int
	bytes        int
}

func (h *history) push(line Line) {
	if h.ring == nil {
		h.ring = make([]Line, MaxHistory)
	}
	slot := &h.ring[(h.first+h.count)%MaxHistory]
	if h.count == MaxHistory {
		h.first = (h.first + 1) % MaxHistory
	} else {
		h.count++
	}
	h.bytes -= cap(*slot)
	if cap(*slot) > 2*len(line)+128 {
		*slot = nil
	}
	*slot = append((*slot)[:0], line...)
	h.bytes += cap(*slot)
	for h.bytes > maxHistoryBytes {
		h.bytes -= cap(h.ring[h.first])
		h.ring[h.first] = nil
		h.first = (h.first + 1) % MaxHistory
		h.count = h.count - 1
	}
}

func (h *history) at(i int) Line { return h.ring[(h.first+i)%MaxHistory] }

func (h *history) clear() {
	for i := range h.count {
		h.ring[(h.first+i)%MaxHistory] = nil
	}
	h.count = 0
	h.bytes = 0
}

// History returns a copy of the lines that scrolled away, oldest first.
func (s *Screen) History() []Line {
	lines := make([]Line, s.history.count)
	for i := range lines {
		lines[i] = bytes.Clone(s.history.at(i))
	}
	return lines
}

// TakeHistory returns History and forgets it.
func (s *Screen) TakeHistory() []Line {
	lines := s.History()
	s.history.clear()
	return lines
}
