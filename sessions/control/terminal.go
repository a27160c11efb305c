package control

import (
	"context"
	"io"

	"atelier/guest/rpc"
	"atelier/guest/wire"
	"atelier/sessions/screen"
)

// Attach shows a session's terminal. The workstation sends Pictures, and the client Inputs.
const Attach rpc.Method[AttachRequest, Nothing] = "attach"

// PutFile copies an rpc.Upload into a new file in a session's cage, and answers with its path there.
const PutFile rpc.Method[wire.PutFileRequest, Nothing] = "put-file"

// The limits on one paste.
const (
	MaxPaste      = 2 << 20
	MaxPastedFile = 100e6
)

// AttachRequest names the session to show.
type AttachRequest struct {
	Session string `json:"session"`
}

// Picture is what changed on a screen since the last Picture. The first has every line.
// A client that reads slowly misses the states in between, and holds up nobody.
type Picture struct {
	screen.Display
	Lines map[int]screen.Line `json:"lines,omitempty"`
	// History answers Input.History, oldest line first.
	History []screen.Line `json:"history,omitempty"`
	// Scrolled is set on the Picture that completes such an answer.
	Scrolled bool `json:"scrolled,omitempty"`
	// More is set where the next message belongs to the same Picture.
	More bool `json:"more,omitempty"`
	// Copy is text that the program would like on the clipboard. Only the user may put it there.
	Copy []byte `json:"copy,omitempty"`
	// Bell is set if the program rang or asked for a notification.
	Bell bool `json:"bell,omitempty"`
}

// Input is something that a client's user did. The workstation encodes it for the program.
type Input struct {
	Key   *screen.Key   `json:"key,omitempty"`
	Mouse *screen.Mouse `json:"mouse,omitempty"`
	Paste []byte        `json:"paste,omitempty"`
	// Suggested marks a Paste that the user has not typed. It is dropped unless the program takes pastes as such.
	Suggested bool  `json:"suggested,omitempty"`
	Focus     *bool `json:"focus,omitempty"`
	// Size and Theme describe the client's pane. A session follows whoever last typed or resized.
	Size  *Size         `json:"size,omitempty"`
	Theme *screen.Theme `json:"theme,omitempty"`
	// History asks for the lines that have scrolled away.
	History bool `json:"history,omitempty"`
}

// ReceivePicture reads one whole Picture from an Attach stream.
func ReceivePicture(stream *Stream) (Picture, error) {
	whole := Picture{Lines: map[int]screen.Line{}}
	for {
		part := Picture{Lines: whole.Lines}
		if err := stream.Receive(&part); err != nil {
			return Picture{}, err
		}
		part.History = append(whole.History, part.History...)
		whole = part
		if !part.More {
			return whole, nil
		}
	}
}

// Apply brings a frame up to date.
func (p Picture) Apply(frame *screen.Frame) {
	lines := make([]screen.Line, min(max(p.Rows, 0), screen.MaxRows))
	copy(lines, frame.Lines)
	for y, line := range p.Lines {
		if 0 <= y && y < len(lines) {
			lines[y] = line
		}
	}
	*frame = screen.Frame{Display: p.Display, Lines: lines}
}

// SendFile is the client's side of PutFile.
func SendFile(ctx context.Context, client Client, session, name string, content io.Reader) (path string, err error) {
	_, stream, err := PutFile.Open(ctx, client, wire.PutFileRequest{Session: session, Name: name})
	if err != nil {
		return "", err
	}
	defer stream.Close()
	return rpc.Upload[string](ctx, stream, content)
}
