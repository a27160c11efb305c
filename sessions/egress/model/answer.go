package model

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"strings"
)

// MaxMessage bounds what is kept of one message of a response while it arrives.
const MaxMessage = 8 << 20

// Messages finds the JSON messages in a copy of a response. It keeps only the one that is arriving.
type Messages struct {
	// Each takes a message, which is valid only during the call.
	Each func([]byte)
	// Lost says that some of the response was too long, or not in its format.
	Lost bool

	format  format
	pending []byte
	// overlong is set while the rest of a message is passed over.
	overlong bool
	// data is that of the server-sent event so far.
	data []byte
}

type format int

const (
	undecided format = iota
	whole
	serverSent
	amazon
	broken
)

// SetContentType names the response's type. Without one, its first byte decides: ChatGPT's streams have none.
func (m *Messages) SetContentType(declared string) {
	switch declared = strings.ToLower(declared); {
	case strings.Contains(declared, "text/event-stream"):
		m.format = serverSent
	case strings.Contains(declared, "vnd.amazon.eventstream"):
		m.format = amazon
	}
}

// Write takes the next bytes of an HTTP response. It never fails.
func (m *Messages) Write(p []byte) (int, error) {
	if start := bytes.TrimSpace(p); m.format == undecided && len(start) > 0 {
		m.format = serverSent
		if start[0] == '{' || start[0] == '[' {
			m.format = whole
		}
	}
	switch m.format {
	case whole:
		m.Add(p, false)
	case serverSent:
		m.addLines(p)
	case amazon:
		m.addFrames(p)
	}
	return len(p), nil
}

// End says that an HTTP response is over. Calling it again does nothing.
func (m *Messages) End() {
	switch m.format {
	case whole:
		m.Add(nil, true)
	case serverSent:
		m.addLines([]byte("\n\n")) // clients take a last event that no empty line follows
	}
	m.format = broken
}

// Add takes a piece of a message whose end the caller knows, as on a WebSocket.
func (m *Messages) Add(piece []byte, last bool) {
	m.keep(piece)
	if !last {
		return
	}
	if message, kept := m.take(); kept {
		m.Each(message)
	}
}

func (m *Messages) keep(piece []byte) {
	if m.overlong || len(m.pending)+len(m.data)+len(piece) > MaxMessage {
		m.overlong, m.Lost, m.pending, m.data = true, true, nil, nil
		return
	}
	m.pending = append(m.pending, piece...)
}

func (m *Messages) take() (message []byte, kept bool) {
	message, kept = m.pending, !m.overlong
	m.pending, m.overlong = reused(m.pending), false
	return message, kept
}

// reused empties a buffer, and lets a large one go: a socket may stay open for hours.
func reused(buffer []byte) []byte {
	if cap(buffer) > 64<<10 {
		return nil
	}
	return buffer[:0]
}

// addLines reads server-sent events, as the HTML standard defines them. No vendor ends a line in a bare CR.
func (m *Messages) addLines(p []byte) {
	for piece := range bytes.Lines(p) {
		m.keep(piece)
		if piece[len(piece)-1] != '\n' {
			return
		}
		line, kept := m.take()
		line = bytes.TrimRight(line, "\r\n")
		if data, isData := bytes.CutPrefix(line, []byte("data:")); isData {
			m.data = append(append(m.data, data...), '\n')
		} else if kept && len(line) == 0 {
			if event := bytes.TrimSpace(m.data); len(event) > 0 {
				m.Each(event)
			}
			m.data = reused(m.data)
		}
	}
}

// A frame of Amazon's event stream is its length, that of its headers and a checksum, then the
// headers, the payload and another checksum.
const preludeSize, checksumSize = 12, 4

// addFrames reads Bedrock's stream, whose payloads each hold one of the model's events in base64.
func (m *Messages) addFrames(p []byte) {
	for len(p) > 0 {
		n := min(m.frameSize()-len(m.pending), len(p))
		m.pending, p = append(m.pending, p[:n]...), p[n:]
		if len(m.pending) < preludeSize {
			return
		}
		size, headers := binary.BigEndian.Uint32(m.pending), binary.BigEndian.Uint32(m.pending[4:])
		if size > MaxMessage || headers > MaxMessage || preludeSize+headers+checksumSize > size {
			m.format, m.Lost, m.pending = broken, true, nil
			return
		}
		if len(m.pending) < int(size) {
			continue
		}
		frame, _ := m.take()
		var chunk struct{ Bytes []byte }
		if json.Unmarshal(frame[preludeSize+headers:size-checksumSize], &chunk) != nil {
			m.Lost = true
		} else if chunk.Bytes != nil { // an exception has none
			m.Each(chunk.Bytes)
		}
	}
}

// frameSize is how much has to be there before more of the pending frame can be read.
func (m *Messages) frameSize() int {
	if len(m.pending) < preludeSize {
		return preludeSize
	}
	return int(binary.BigEndian.Uint32(m.pending))
}
