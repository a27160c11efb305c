package screen

import "unicode/utf8"

// texts holds what does not fit in a cell: characters of several code points, and links.
type texts struct {
	all   []string // index zero stands for none
	index map[string]uint16
	bytes int
}

// The size at which texts that no cell uses are dropped.
const (
	maxTexts     = 1 << 15
	maxTextBytes = 1 << 20
)

func (t *texts) add(text string) uint16 {
	id, known := t.index[text]
	if !known {
		if t.index == nil {
			t.all = []string{""}
			t.index = map[string]uint16{}
		}
		id = uint16(len(t.all))
		t.all = append(t.all, text)
		t.index[text] = id
		t.bytes = t.bytes + len(text)
	}
	return id
}

func (t *texts) of(char rune) string {
	if char >= cluster {
		return t.all[char-cluster]
	}
	return string(char)
}

// makeRoom must come before texts.add. It renumbers the texts. A screen that really shows more
// than half the limit loses the excess: links go, and characters keep their first code point.
func (s *Screen) makeRoom() {
	if len(s.texts.all) < maxTexts && s.texts.bytes < maxTextBytes {
		return
	}
	old := s.texts
	s.texts = texts{}
	keep := func(id uint16) uint16 {
		if id == 0 || len(s.texts.all) > maxTexts/2 || s.texts.bytes > maxTextBytes/2 {
			return 0
		}
		return s.texts.add(old.all[id])
	}
	s.pen.link = keep(s.pen.link)
	s.saved.pen.link = 0
	s.savedMain.pen.link = 0
	for _, grid := range [][]*row{s.grid, s.hidden} {
		for _, r := range grid {
			for x := range r.used {
				c := &r.cells[x]
				c.pen.link = keep(c.pen.link)
				if c.char < cluster {
					continue
				}
				if id := keep(uint16(c.char - cluster)); id != 0 {
					c.char = cluster + rune(id)
				} else {
					c.char, _ = utf8.DecodeRuneInString(old.of(c.char))
				}
			}
		}
	}
}
