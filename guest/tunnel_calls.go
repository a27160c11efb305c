//go:build linux

package guest

import (
	"context"
	"errors"
	"os"
	"slices"

	"atelier/guest/rpc"
	"atelier/guest/spec"
	"atelier/guest/wire"
)

func (s *supervisor) handleTunnelCalls(mux rpc.Mux) {
	handle(mux, wire.SetNetwork, func(r wire.NetworkRequest) error {
		return s.withCage(r.Session, func(c *watchedCage) error {
			if err := c.tunnel.Apply(r.Network); err != nil {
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

// trustPublicRoots adds the toolbox's roots to the cage's bundle and to Java's, if they are wanted and not there yet.
func (c *watchedCage) trustPublicRoots(network wire.Network) error {
	if !network.PublicRoots || c.publicRoots.Swap(true) {
		return nil
	}
	own, err := os.ReadFile(c.OwnFile(spec.TrustBundle))
	if err != nil {
		return err
	}
	roots, err := os.ReadFile("/toolbox" + spec.TrustBundle)
	if err != nil {
		return err
	}
	bundle := slices.Concat(own, roots)
	if err := overwrite(c.OwnFile(spec.TrustBundle), bundle); err != nil {
		return err
	}
	return overwrite(c.OwnFile(spec.JavaTrustStore), spec.JavaStore(bundle))
}

// overwrite makes a file longer in place. The cage's overlay would go on showing a file that was
// replaced, and a running program must never find it empty.
func overwrite(name string, content []byte) error {
	file, err := os.OpenFile(name, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}
