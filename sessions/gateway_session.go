package sessions

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"atelier/guest/spec"
	"atelier/guest/wire"
	"atelier/sessions/egress"
	"atelier/sessions/egress/rule"
)

// guestCallTime bounds a call that the guest answers at once.
const guestCallTime = 20 * time.Second

// share is a session's part of the gateway.
type share struct {
	*egress.Session
	owner *session
	// env is what a shell that joins the cage needs too.
	env []string

	telling sync.Mutex
	told    wire.Network
}

// bindSecrets finds the values of the secrets that the user has bound.
func (g *gateway) bindSecrets(_ context.Context, s *session) error {
	options, err := s.request.Egress, error(nil)
	if err != nil {
		return err
	}
	s.host = g.w.Project.Host(options.Environ)
	values := map[string]string{} // a command runs once, however many hosts its secret has
	for _, binding := range slices.Concat(options.Secrets, s.config.Secrets) {
		if _, known := values[binding.Name]; !known {
			if values[binding.Name], err = s.host.Secret(binding.Name); err != nil {
				return err
			}
		}
		if err := s.bindSecret(binding, values[binding.Name]); err != nil {
			return err
		}
	}
	return nil
}

// bindSecret adds a secret to the session's policy, unless the value is about to enter the VM anyway.
func (s *session) bindSecret(binding rule.Binding, value string) error {
	secret, err := egress.NewSecret(binding, value)
	if err != nil {
		return err
	}
	holds := func(text string) bool { return strings.Contains(text, strings.TrimSpace(value)) }
	if slices.ContainsFunc(s.request.Command, holds) {
		return fmt.Errorf("the command holds the real value of secret %s; put $%[1]s in single quotes, as in sh -c '…', so that the cage expands it", binding.Name)
	}
	if slices.ContainsFunc(s.request.Env, holds) {
		return fmt.Errorf("--env would give the cage the real value of secret %s; leave it out, and $%[1]s holds a placeholder", binding.Name)
	}
	s.policy.Secrets = append(s.policy.Secrets, secret)
	return nil
}

func (g *gateway) open(ctx context.Context, s *session) error {
	if !s.hasOwnCage() {
		if joined := g.share(s.open.Join); joined != nil {
			s.open.Env = append(s.open.Env, joined.env...)
		}
		return nil
	}
	options, err := s.request.Egress, error(nil)
	if err := cmp.Or(err, g.reload()); err != nil {
		return err
	}
	files, env := spec.Trust(g.Certificate())
	s.open.Cage.Files = append(s.open.Cage.Files, files...)
	if err := s.completePolicy(options); err != nil {
		return err
	}
	this := &share{owner: s, env: append(env, g.addRegistries(ctx, s, options)...)}
	for _, secret := range s.policy.Secrets {
		this.env = append(this.env, secret.Name+"="+secret.Placeholder)
	}
	if this.Session, err = g.Open(s.id, s.policy); err != nil {
		return err
	}
	this.told = this.network()
	s.open.Network, s.open.Env = this.told, append(s.open.Env, this.env...)
	g.setShare(s.id, this)
	s.onStart = append(s.onStart, func() { go this.tell() }) //nolint:errcheck // a rule from while it booted; the next change tries again
	s.onEnd = append(s.onEnd, func() {
		g.setShare(s.id, nil)
		g.ports.closeAll(s.id)
		this.Close(s.result.Connections)
	})
	for _, port := range options.Publish {
		port.Session = s.id
		if _, err := g.publish(port, ""); err != nil {
			return err
		}
	}
	return nil
}

func (g *gateway) setShare(id string, this *share) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.shares[id] = this; this == nil {
		delete(g.shares, id)
	}
}

func (g *gateway) share(id string) *share {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.shares[id]
}

func (h *share) network() wire.Network {
	network := wire.Network{LocalPorts: h.LocalPorts(), PublicRoots: h.PassesUnread()}
	for _, address := range h.Addresses() {
		network.Routes = append(network.Routes, address.Addr().String())
	}
	return network
}

// tell lets the cage try what the rules now allow. What it may do never depends on this.
func (h *share) tell() error {
	select {
	case <-h.owner.opened:
	default:
		return nil
	}
	h.telling.Lock()
	defer h.telling.Unlock()
	network, w := h.network(), h.owner.w
	if reflect.DeepEqual(network, h.told) {
		return nil
	}
	ctx, cancel := context.WithTimeout(w.life, guestCallTime)
	defer cancel()
	if _, err := wire.SetNetwork.Call(ctx, w.dial, wire.NetworkRequest{Session: h.owner.id, Network: network}); err != nil {
		return fmt.Errorf("the rule is in force, but the cage of session %s was not told: %w", h.owner.id, err)
	}
	h.told = network
	return nil
}
