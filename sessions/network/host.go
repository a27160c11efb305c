package network

import (
	"net/http"

	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/egress"
	"atelier/sessions/event"
	"atelier/sessions/plan"
)

// HostTransport carries a command's own requests where no workstation runs: by the user's routes, roots
// and proxy, and with the gateway's checks on the addresses that a server may send it to.
func HostTransport(project config.Project, flags control.EgressOptions) (_ http.RoundTripper, done func(), _ error) {
	p, err := plan.New(project, "host", control.StartRequest{Egress: flags})
	if err != nil {
		return nil, nil, err
	}
	gateway, err := egress.New(egress.Options{Emit: func(event.Event) {}}.OnHostNetwork())
	if err != nil {
		return nil, nil, err
	}
	n := &Network{w: Workstation{Config: project}, gateway: gateway}
	transport, closeSession, err := n.EarlyTransport(p)
	if err != nil {
		n.Close()
		return nil, nil, err
	}
	return transport, func() {
		closeSession()
		n.Close()
	}, nil
}
