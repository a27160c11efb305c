package egress

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"atelier/sessions/egress/rule"
)

// transports are a session's pools of upstream connections, each made on first use. No session
// shares one, because what an address may be used for differs between them.
type transports struct {
	trust                                                    func() *tls.Config
	http1, http2, clearHTTP2, proxy, registry, registryProxy func() *http.Transport
}

func (s *Session) newTransports() transports {
	pool := func(adjust func(*http.Transport)) func() *http.Transport {
		return sync.OnceValue(func() *http.Transport {
			t := &http.Transport{
				DialContext:     byAddress(s.dial),
				TLSClientConfig: s.transports.trust().Clone(), TLSHandshakeTimeout: dialTimeout,
				DisableCompression: true, MaxResponseHeaderBytes: 1 << 20, Protocols: new(http.Protocols),
				MaxIdleConns: 128, MaxIdleConnsPerHost: 32, IdleConnTimeout: time.Minute,
			}
			adjust(t)
			return t
		})
	}
	// Proxies take plain HTTP as requests, and commonly refuse a tunnel to port 80.
	throughProxy := func(mayBePrivate func(host string, port uint16) bool) func() *http.Transport {
		return pool(func(t *http.Transport) {
			t.Protocols.SetHTTP1(true)
			t.Proxy = s.plainProxy(mayBePrivate)
			t.DialContext = func(ctx context.Context, _, address string) (net.Conn, error) { return s.connect(ctx, address) }
		})
	}
	return transports{
		trust: sync.OnceValue(s.trust),
		http1: pool(func(t *http.Transport) { t.Protocols.SetHTTP1(true) }),
		http2: pool(func(t *http.Transport) {
			t.Protocols.SetHTTP1(true)
			t.Protocols.SetHTTP2(true)
		}),
		clearHTTP2: pool(func(t *http.Transport) { t.Protocols.SetUnencryptedHTTP2(true) }),
		// A connection to a private mirror must never serve a request that the cage wrote.
		registry: pool(func(t *http.Transport) {
			t.Protocols.SetHTTP1(true)
			t.Protocols.SetHTTP2(true)
			t.DialContext = byAddress(s.dialRegistry)
		}),
		proxy: throughProxy(s.policy.Models.isOwn), registryProxy: throughProxy(s.isRegistry),
	}
}

// Transport carries the host's own requests on a session's behalf, by its routes, roots and proxy.
func (s *Session) Transport() http.RoundTripper { return s.transports.http1() }

func byAddress(dial dialFunc) func(context.Context, string, string) (net.Conn, error) {
	return func(ctx context.Context, _, address string) (net.Conn, error) {
		host, port, err := rule.ParseAuthority(address)
		if err != nil {
			return nil, err
		}
		return dial(ctx, string(host), port)
	}
}

func (s *Session) trust() *tls.Config {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if len(s.policy.Roots) == 0 {
		return config
	}
	pool, err := x509.SystemCertPool()
	if err != nil {
		slog.Warn("the host's trust store could not be read, so only the session's own roots are trusted", "session", s.id, "error", err)
		pool = x509.NewCertPool()
	}
	config.RootCAs = pool
	for _, root := range s.policy.Roots {
		config.RootCAs.AddCert(root)
	}
	return config
}

func (s *Session) registryTransport(q rule.Request) *http.Transport {
	if s.asksProxy(q) {
		return s.transports.registryProxy()
	}
	return s.transports.registry()
}

// transportFor speaks the program's version of HTTP upstream, where the server does too.
func (s *Session) transportFor(q rule.Request, version int) *http.Transport {
	switch {
	case q.Scheme == rule.HTTP && version == 2:
		return s.transports.clearHTTP2()
	case s.asksProxy(q):
		return s.transports.proxy()
	case version == 2:
		return s.transports.http2()
	default:
		return s.transports.http1()
	}
}
