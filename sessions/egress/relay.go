package egress

import (
	"cmp"
	"context"
	"errors"
	"io"

	"atelier/guest/rpc"
	"atelier/sessions/egress/rule"
)

// relay carries a connection without reading it, if that is allowed.
func (c *client) relay(scheme rule.Scheme, implicitRule string, dial dialFunc) {
	c.recording = false
	f := c.newFlow(c.ctx, c.speaking(scheme))
	f.end(c.relayFlow(f, implicitRule, dial))
}

func (c *client) relayFlow(f *flow, implicitRule string, dial dialFunc) error {
	if refused := cmp.Or(c.refused, c.session.mustRead(f.request)); refused != nil {
		return refused
	}
	stop := c.watchForHangUp()
	err := f.admit(implicitRule)
	stop()
	if err != nil {
		return err
	}
	server, err := dial(f.outbound(), f.request.Host, f.request.Port)
	if err != nil {
		return err
	}
	return c.splice(f, server)
}

// splice copies both ways until each has ended, passing on a half-close as one.
func (c *client) splice(f *flow, server *upstream) error {
	defer server.Close()
	defer context.AfterFunc(f.ctx, func() {
		_ = c.framed.Close()
		_ = server.Close()
	})()
	sent := make(chan error, 1)
	go func() {
		_, err := io.Copy(server, toServer{c, f})
		if err == nil {
			_ = server.CloseWrite()
		}
		sent <- err
		c.awaitGone()
	}()
	err := c.passResponse(f, server)
	if err == nil {
		err = <-sent
	}
	switch {
	case err == nil:
		return nil
	case f.session.ctx.Err() != nil:
		return errSessionEnded
	case f.serverLost.Load():
		return err
	case c.ctx.Err() != nil, errors.Is(err, io.ErrUnexpectedEOF):
		return nil // the program hung up, which is no failure
	}
	return err
}

// passResponse sends the End frame only if the server finished what it had to send.
func (c *client) passResponse(f *flow, server *upstream) error {
	if _, err := c.framed.Pump(rpc.Data, fromServer{source: server, flow: f}); err != nil {
		return err
	}
	return c.framed.CloseWrite()
}
