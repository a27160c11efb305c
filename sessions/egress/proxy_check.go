package egress

import (
	"cmp"
	"context"
	"net/http"
	"net/netip"
	"net/url"
	"time"

	"atelier/sessions/egress/rule"
)

// proxyLookUpTime is short, because many networks with a proxy never answer for outside names.
const proxyLookUpTime = 2 * time.Second

// checkBeforeProxy refuses a destination that the host itself knows to be private, before the
// user's proxy is asked for it. A name that the host cannot look up is the proxy's to judge.
func (s *Session) checkBeforeProxy(ctx context.Context, host string, port uint16, mayBePrivate bool) error {
	addresses, known := s.behindProxy.Get(host)
	if !known {
		limited, cancel := context.WithTimeout(ctx, proxyLookUpTime)
		defer cancel()
		addresses, _ = s.lookUp(limited, host)
		// A look-up that was cut short, or never made, says nothing about the name.
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := s.reachable(ctx); err != nil {
			return err
		}
		s.behindProxy.Add(host, addresses)
	}
	for _, address := range addresses {
		if proxyFakeAddresses.Contains(address) {
			continue
		}
		if err := s.checkAddress(netip.AddrPortFrom(address, port), objectionTo(address, mayBePrivate)); err != nil {
			return err
		}
	}
	return nil
}

// proxyFakeAddresses is the range from which some proxies answer every look-up.
var proxyFakeAddresses = netip.MustParsePrefix("198.18.0.0/15")

// plainProxy returns the Proxy function of a transport for plain HTTP. mayBePrivate tells the
// destinations that the user's own settings name.
func (s *Session) plainProxy(mayBePrivate func(host string, port uint16) bool) func(*http.Request) (*url.URL, error) {
	return func(r *http.Request) (*url.URL, error) {
		host, port, err := rule.ParseAuthority(r.URL.Host)
		if err != nil {
			return nil, err
		}
		port = cmp.Or(port, rule.HTTP.DefaultPort())
		if err := s.checkBeforeProxy(r.Context(), string(host), port, mayBePrivate(string(host), port)); err != nil {
			return nil, err
		}
		return s.policy.Proxy.ProxyFunc()(r.URL)
	}
}
