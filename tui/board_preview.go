package tui

import (
	"context"
	"image"

	tea "charm.land/bubbletea/v2"

	"atelier/sessions/control"
)

// preview shows a session's screen, and can neither type into it nor change its size.
type preview struct {
	of     boardKey
	screen *slot
	hangUp context.CancelFunc
}

func (p *preview) stop() {
	if p.hangUp != nil {
		p.hangUp()
	}
	*p = preview{}
}

func (p *preview) follow(a *app, row boardRow) {
	if p.of == row.key() {
		return
	}
	p.stop()
	if !row.Terminal || a.Remote && row.OwnerOnly {
		return
	}
	client := row.project.Client
	if !a.Watch || !row.isOwn() { // a watcher's own client is one already
		client = control.AsVisitor(client, control.Person{Name: a.Name, Role: control.Watcher})
	}
	ctx, hangUp := context.WithCancel(a.ctx)
	shown := &slot{}
	*p = preview{row.key(), shown, hangUp}
	a.spawn(func() {
		_, stream, err := control.Attach.Open(ctx, client, control.AttachRequest{Session: row.ID})
		if err != nil {
			return // it has gone, and so will its row
		}
		context.AfterFunc(ctx, func() { _ = stream.Close() })
		for {
			picture, err := control.ReceivePicture(stream)
			if err != nil {
				return
			}
			a.send(task(func() tea.Cmd {
				picture.Apply(&shown.frame)
				return nil
			}))
		}
	})
}

func (p *preview) rows(a *app, size image.Point) []string {
	if p.screen == nil || p.screen.frame.Lines == nil {
		return a.fitAll(a.centered([]string{a.theme.dim.Render("No screen to show")}, size.X, size.Y), size.X, size.Y)
	}
	// What an agent has to say ends at its last line, which may be below its cursor.
	frame := &p.screen.frame
	for y, line := range frame.Lines {
		if y > frame.Cursor.Y && line.String() != "" {
			frame.Cursor.Y = y
		}
	}
	return p.screen.rows(a, size)
}
