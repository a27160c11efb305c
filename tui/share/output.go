package share

import (
	"bytes"
	"io"
	"runtime"
)

// output is where the interface is drawn. An SSH session puts a carriage return before each line
// feed. Bubble Tea counts on that, except on Windows, so there each line feed is sent as
// the Index control, which moves down and keeps the column.
func output(session io.Writer) io.Writer {
	if runtime.GOOS == "windows" {
		return indexWriter{session}
	}
	return session
}

type indexWriter struct{ io.Writer }

func (w indexWriter) Write(p []byte) (int, error) {
	_, err := w.Writer.Write(bytes.ReplaceAll(p, []byte("\n"), []byte("\x1bD")))
	return len(p), err
}
