package egress

import (
	"cmp"
	"context"
	"io"

	"atelier/guest/rpc"
	"atelier/sessions/egress/rule"
)

// relay carries a connection without reading it, if that is allowed.
func (c *client) relay(scheme rule.Scheme, warrant string, dial func(context.Context, string, uint16) (*upstream, error)) {
	c.recording = false
	f := c.newFlow(c.ctx, c.speaking(scheme))
	f.end(func() error {
		if refused := cmp.Or(c.refused, c.session.mustRead(f.request)); refused != nil {
			return refused
		}
		stop := c.watching()
		err := f.admit(warrant)
		if stop(); err != nil {
			return err
		}
		server, err := dial(f.ctx, f.request.Host, f.request.Port)
		if err != nil {
			return err
		}
		return c.splice(f, server)
	}())
}

// splice copies both ways until each has ended, passing on a half-close as one.
func (c *client) splice(f *flow, server *upstream) error {
	defer server.Close()
	defer context.AfterFunc(f.ctx, func() { _, _ = server.Close(), c.framed.Close() })()
	sent := make(chan struct{})
	go func() {
		_, err := io.Copy(server, counted{c, f.countSent})
		if err == nil {
			_ = server.CloseWrite()
		}
		close(sent)
		c.awaitGone()
	}()
	_, err := c.framed.Pump(rpc.Data, counted{server, f.countReceived})
	if err == nil {
		err = c.framed.CloseWrite()
	}
	if err == nil {
		<-sent
	}
	if c.ctx.Err() != nil {
		return nil // the program hung up, which is its right
	}
	return err
}
