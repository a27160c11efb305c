package egress

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"

	"atelier/sessions/egress/registry"
	"atelier/sessions/egress/rule"
)

// proxyFor returns the user's proxy for a destination, or nil where it is to be dialled directly.
func (s *Session) proxyFor(scheme rule.Scheme, host string, port uint16) *url.URL {
	if _, routed := s.route(host, port); routed {
		return nil
	}
	proxy, _ := s.policy.Proxy.ProxyFunc()(&url.URL{Scheme: string(scheme), Host: rule.Authority(host, port)})
	if proxy != nil {
		registry.BasicLogin(proxy.User).Hide()
	}
	return proxy
}

// asksProxy reports whether a request goes to the user's proxy as it is, with no tunnel.
func (s *Session) asksProxy(q rule.Request) bool {
	return q.Scheme == rule.HTTP && s.proxyFor(rule.HTTP, q.Host, q.Port) != nil
}

// tunnel asks the user's proxy for a connection. The proxy looks the name up for itself.
func (s *Session) tunnel(ctx context.Context, proxy *url.URL, destination string) (*upstream, error) {
	scheme := rule.Scheme(proxy.Scheme)
	if scheme != rule.HTTP && scheme != rule.HTTPS {
		return nil, fmt.Errorf("HTTPS_PROXY names a %.20s proxy, and only http and https proxies work", proxy.Scheme)
	}
	port := cmp.Or(proxy.Port(), fmt.Sprint(scheme.DefaultPort()))
	u, err := s.connect(ctx, net.JoinHostPort(proxy.Hostname(), port))
	if err != nil {
		return nil, fmt.Errorf("the proxy in HTTPS_PROXY: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	raw := u
	defer context.AfterFunc(ctx, func() { _ = raw.Close() })()
	if scheme == rule.HTTPS {
		trust := s.transports.trust().Clone()
		trust.ServerName = proxy.Hostname()
		u = &upstream{Conn: tls.Client(u, trust), session: s}
	}
	if err := askForTunnel(u, proxy.User, destination); err != nil {
		_ = u.Close()
		return nil, fmt.Errorf("the proxy in HTTPS_PROXY: %w", err)
	}
	return u, nil
}

func askForTunnel(conn net.Conn, user *url.Userinfo, destination string) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: destination}, Host: destination, Header: http.Header{}}
	if user != nil {
		request.Header.Set("Proxy-Authorization", registry.BasicLogin(user).Header)
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	response, err := http.ReadResponse(bufio.NewReader(byteAtATime{io.LimitReader(conn, MaxHeaderBytes)}), request) //nolint:bodyclose // the body is the tunnel
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("it answered with status %d", response.StatusCode)
	}
	return err
}

// byteAtATime keeps a buffered reader from taking the first bytes of the tunnel.
type byteAtATime struct{ io.Reader }

func (b byteAtATime) Read(p []byte) (int, error) { return b.Reader.Read(p[:min(1, len(p))]) }
