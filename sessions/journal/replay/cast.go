package replay

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"time"
)

// Cast writes a session's recording as an asciicast, version 2. Playing one puts its bytes on a
// real terminal, so it holds only text and drawing sequences.
func Cast(out io.Writer, root, session string) error {
	buffered := bufio.NewWriter(out)
	lines := json.NewEncoder(buffered)
	var start time.Time
	var elapsed float64
	var size string
	var writeErr error
	drawing := newDrawing()
	emit := func(code, data string) { writeErr = lines.Encode([]any{elapsed, code, data}) }
	err := play(root, session, func(f frame) bool {
		if start.IsZero() {
			cols, rows := f.size()
			start = f.at
			size = fmt.Sprintf("%dx%d", cols, rows)
			writeErr = lines.Encode(struct {
				Version   int               `json:"version"`
				Width     int               `json:"width"`
				Height    int               `json:"height"`
				Timestamp int64             `json:"timestamp"`
				Env       map[string]string `json:"env"`
			}{2, cols, rows, start.Unix(), map[string]string{"TERM": "xterm-256color"}})
		}
		// Players need times in order, whatever happened to the host's clock.
		elapsed = max(elapsed, float64(f.at.Sub(start).Microseconds())/1e6)
		switch f.kind {
		case gap:
			drawing = newDrawing()
			emit("o", "\x1b[m\r\n[output was dropped here to keep the recording within its cap]\r\n")
		case resize:
			cols, rows := f.size()
			if next := fmt.Sprintf("%dx%d", cols, rows); next != size {
				size = next
				emit("r", size)
			}
		default:
			if text := drawing.filter(f.payload); text != "" {
				emit("o", text)
			}
		}
		return writeErr == nil
	})
	if err != nil {
		return err
	}
	if writeErr != nil {
		return writeErr
	}
	return buffered.Flush()
}
