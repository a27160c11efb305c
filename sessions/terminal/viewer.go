package terminal

import (
	"bytes"
	"context"
	"time"

	"atelier/sessions/control"
	"atelier/sessions/screen"
)

const (
	// frameTime spaces the pictures of a screen that keeps changing. The first is never delayed.
	frameTime = 12 * time.Millisecond
	// maxPart is about the most line data in one message.
	maxPart = 1 << 20
)

// viewer is one attached client. Terminal.mu guards the fields from notices on.
type viewer struct {
	isOwner bool
	mayType func() bool
	wake    chan struct{}
	typed   chan struct{}
	shown   screen.Frame

	notices      screen.Notices
	wantsHistory bool
	size         *control.Size
	theme        *screen.Theme
}

// Serve shows the terminal on an Attach stream until the client leaves or ctx ends. It asks
// mayType before it lets anything from the client touch the session.
func (t *Terminal) Serve(ctx context.Context, stream *control.Stream, role control.Role, mayType func() bool) error {
	v := &viewer{isOwner: role == control.Owner, mayType: mayType, wake: make(chan struct{}, 1), typed: make(chan struct{}, 1)}
	t.mu.Lock()
	t.viewers[v] = struct{}{}
	t.mu.Unlock()
	defer func() {
		t.mu.Lock()
		delete(t.viewers, v)
		t.mu.Unlock()
	}()

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	context.AfterFunc(ctx, func() { _ = stream.Close() })
	go func() { cancel(t.listen(ctx, stream, v)) }()
	for {
		if err := t.sendPicture(stream, v); err != nil {
			return err
		}
		select {
		case <-time.After(frameTime):
		case <-v.typed: // its echo is worth a picture of its own
		}
		select {
		case <-v.wake:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (t *Terminal) sendPicture(stream *control.Stream, v *viewer) error {
	t.mu.Lock()
	frame, notices, scrolled := t.screen.Frame(), v.notices, v.wantsHistory
	var history []screen.Line
	if scrolled && !frame.Alternate {
		history = t.screen.History()
	}
	v.notices, v.wantsHistory = screen.Notices{}, false
	t.mu.Unlock()

	var err error
	picture, size := control.Picture{Lines: map[int]screen.Line{}}, 0
	added := func(line screen.Line) {
		size += len(line) + 8
		if size > maxPart && err == nil {
			picture.More = true
			err = stream.Send(picture)
			picture, size = control.Picture{Lines: map[int]screen.Line{}}, 0
		}
	}
	for _, line := range history {
		picture.History = append(picture.History, line)
		added(line)
	}
	changed := scrolled || notices != screen.Notices{} || frame.Display != v.shown.Display
	for y, line := range frame.Lines {
		if y >= len(v.shown.Lines) || !bytes.Equal(line, v.shown.Lines[y]) {
			picture.Lines[y], changed = line, true
			added(line)
		}
	}
	if err != nil || !changed {
		return err
	}
	picture.Display, picture.Scrolled, picture.Bell = frame.Display, scrolled, notices.Bells > 0
	if notices.Copy != "" && v.mayType() {
		picture.Copy = []byte(notices.Copy)
	}
	v.shown = frame
	return stream.Send(picture)
}

func (t *Terminal) listen(ctx context.Context, stream *control.Stream, v *viewer) error {
	for {
		var input control.Input
		if err := stream.Receive(&input); err != nil {
			return err
		}
		data := t.encode(v, input, v.mayType())
		if data == "" {
			continue
		}
		signal(v.typed)
		select {
		case t.input <- []byte(data):
		case <-t.closed:
		case <-ctx.Done():
			return nil
		}
	}
}

// encode takes note of an input, and returns what the program is to read for it.
func (t *Terminal) encode(v *viewer, input control.Input, mayType bool) (data string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if input.History {
		v.wantsHistory = true
		signal(v.wake)
	}
	if input.Size != nil {
		v.size = input.Size
	}
	if input.Theme != nil {
		v.theme = input.Theme
	}
	if !mayType {
		return ""
	}
	typing := input.Key != nil || input.Paste != nil
	if v.size != nil && !t.program.Mirrored && (typing || input.Size != nil) {
		t.resizeLocked(*v.size)
	}
	if v.theme != nil && (typing || input.Theme != nil) {
		t.screen.SetTheme(*v.theme)
		t.flushRepliesLocked()
	}
	switch {
	case input.Key != nil:
		data = t.screen.EncodeKey(*input.Key)
	case input.Suggested && !t.screen.Prompting():
	case input.Paste != nil:
		data = t.screen.EncodePaste(string(input.Paste))
	case input.Mouse != nil:
		data = t.screen.EncodeMouse(*input.Mouse)
	case input.Focus != nil:
		data = t.screen.EncodeFocus(*input.Focus)
	}
	if typing {
		t.sawTypingLocked()
		t.followTypingLocked(input, v.isOwner)
	} else if data != "" {
		t.activity.touched = time.Now()
	}
	return data
}
