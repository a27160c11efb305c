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
		return s.inEnclosure(r.Session, func(e *enclosure) error {
			return errors.Join(e.tunnel.SetRoutes(r.Network.Routes), e.trustPublicRoots(r.Network))
		})
	})
	wire.Enter.HandleStream(mux, func(_ context.Context, r wire.EnterRequest, accept func(rpc.Nothing) *rpc.Conn) error {
		return s.inEnclosure(r.Session, func(e *enclosure) error {
			server, err := e.tunnel.Dial(r.Port)
			if err == nil {
				e.tunnel.Splice(server, accept(rpc.Nothing{}))
			}
			return err
		})
	})
}

// trustPublicRoots appends the toolbox's roots to the cage's bundle, if they are wanted and not there yet.
func (e *enclosure) trustPublicRoots(network wire.Network) error {
	if !network.PublicRoots || e.publicRoots.Swap(true) {
		return nil
	}
	roots, err := os.ReadFile("/toolbox" + spec.TrustBundle)
	if err != nil {
		return err
	}
	bundle, err := os.OpenFile(e.OwnFile(spec.TrustBundle), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = bundle.Write(roots)
	return errors.Join(err, bundle.Close())
}
