//go:build linux

package guest

import (
	"context"
	"errors"
	"os"

	"atelier/guest/rpc"
	"atelier/guest/spec"
	"atelier/guest/wire"
)

func (s *supervisor) handleTunnelCalls(mux rpc.Mux) {
	handle(mux, wire.SetNetwork, func(r wire.NetworkRequest) error {
		return s.withCage(r.Session, func(c *watchedCage) error {
			if err := c.tunnel.SetRoutes(r.Network.Routes); err != nil {
				return err
			}
			return c.trustPublicRoots(r.Network)
		})
	})
	wire.Enter.HandleStream(mux, func(_ context.Context, r wire.EnterRequest, accept func(rpc.Nothing) *rpc.Conn) error {
		return s.withCage(r.Session, func(c *watchedCage) error {
			server, err := c.tunnel.Dial(r.Port)
			if err == nil {
				c.tunnel.Splice(server, accept(rpc.Nothing{}))
			}
			return err
		})
	})
}

// trustPublicRoots appends the toolbox's roots to the cage's bundle, if they are wanted and not there yet.
func (c *watchedCage) trustPublicRoots(network wire.Network) error {
	if !network.PublicRoots || c.publicRoots.Swap(true) {
		return nil
	}
	roots, err := os.ReadFile("/toolbox" + spec.TrustBundle)
	if err != nil {
		return err
	}
	bundle, err := os.OpenFile(c.OwnFile(spec.TrustBundle), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = bundle.Write(roots)
	return errors.Join(err, bundle.Close())
}
