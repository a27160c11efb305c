package image

import (
	"fmt"
	"io"
	"os"
)

// Reading reports a step in quarters as a file is read.
func (p Progress) Reading(step string, file *os.File) io.Reader {
	p(step)
	info, err := file.Stat()
	if err != nil || info.Size() < 16<<20 {
		return file
	}
	return &meter{file: file, size: info.Size(), report: func(percent int64) { p(fmt.Sprintf("%s: %d%%", step, percent)) }}
}

type meter struct {
	file       io.Reader
	size, read int64
	report     func(percent int64)
}

func (m *meter) Read(p []byte) (int, error) {
	n, err := m.file.Read(p)
	before := m.read * 4 / m.size
	m.read += int64(n)
	if m.read*4/m.size > before && m.read < m.size {
		m.report(m.read * 4 / m.size * 25)
	}
	return n, err
}
