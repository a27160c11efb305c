package egress

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"testing"

	"atelier/sessions/egress/registry"
	"atelier/sessions/event"
)

// announceNow does what each flow's timer would, had the flow been open for long.
func (r *rig) announceNow() {
	r.gateway.mu.Lock()
	var flows []*flow
	for f := range r.gateway.flows {
		flows = append(flows, f)
	}
	r.gateway.mu.Unlock()
	for _, f := range flows {
		f.report(event.StillOpen)
	}
}

func (r *rig) verdicts() (verdicts []string) {
	r.locked(func() {
		for _, e := range r.events {
			verdicts = append(verdicts, string(e.Verdict)+e.Action)
		}
	})
	return verdicts
}

func TestNothingIsRecordedAsAllowedBeforeItsAddressIsChecked(t *testing.T) {
	for answer, want := range map[string][]string{
		"169.254.169.254": {"deny"},
		public:            {"allowopen", "allow"},
		"no such host":    {"failed"},
	} {
		r := newRig(t, allowing("slow.test"), echo)
		r.gateway.options.Resolve = func(context.Context, string) ([]netip.Addr, error) {
			r.announceNow()
			address, err := netip.ParseAddr(answer)
			if err != nil {
				return nil, errors.New(answer)
			}
			return []netip.Addr{address}, nil
		}
		r.send("GET https://slow.test/", "")
		r.until("its end", func() bool { return len(r.verdicts()) >= len(want) })
		if got := r.verdicts(); !slices.Equal(got, want) {
			t.Errorf("with the answer %s: got %q, want %q", answer, got, want)
		}
	}
}

func TestReadingAnIndexDoesNotCountAsTheCheckOfAFile(t *testing.T) {
	r := newRig(t, reading(t, Live, registry.Pip, "https://index.test/simple"), packageIndex)
	r.gateway.options.Resolve = func(ctx context.Context, host string) ([]netip.Addr, error) {
		if host == "files.test" {
			return nil, errors.New("no such host")
		}
		return r.resolveMock(ctx, host)
	}
	r.send("GET https://index.test/simple/My_Pkg", "")
	r.send("GET https://files.test/ab/my_pkg-1.0%2Bcpu-py3-none-any.whl", "")
	r.event("failed files.test:443 " + registryRule(r.session.registries()[0]))
}
