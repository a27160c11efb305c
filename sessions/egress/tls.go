package egress

import (
	"crypto/tls"
	"errors"
	"net"
	"slices"
	"time"

	"atelier/sessions/egress/rule"
	"atelier/sessions/event"
)

var (
	webProtocols = []string{"h2", "http/1.1", "http/1.0"}
	errUnread    = errors.New("the connection is not to be inspected")
)

// serveTLS reads the client's hello, and then either answers it or passes it on untouched.
func (c *client) serveTLS() {
	_ = c.SetDeadline(time.Now().Add(programTimeout))
	inside := tls.Server(c, &tls.Config{GetConfigForClient: c.answerHello})
	err := inside.Handshake()
	_ = c.SetDeadline(time.Time{})
	switch refused, ok := errors.AsType[*refusal](err); {
	case err == nil:
		c.serveHTTP(rule.HTTPS, inside)
	case errors.Is(err, errUnread):
		c.muted = false
		c.rewind()
		c.relay(rule.TLS, "", c.session.dial)
	case ok:
		c.deny(rule.TLS, refused)
	case c.session.expects(c.destination):
		c.deny(rule.TLS, refuse(event.Handshake, "the program broke off the TLS handshake (%v); it may not trust the gateway's certificate, or may pin its own", err))
	default:
		c.deny(rule.HTTPS, c.session.noRequest(c.destination))
	}
}

func (c *client) answerHello(hello *tls.ClientHelloInfo) (*tls.Config, error) {
	host := c.destination.Host
	named, _ := rule.CanonicalHost(hello.ServerName)
	speaksWeb := len(hello.SupportedProtos) == 0 ||
		slices.ContainsFunc(hello.SupportedProtos, func(p string) bool { return slices.Contains(webProtocols, p) })
	unread := !speaksWeb || c.session.passesUnread(c.speaking(rule.TLS))
	// Where the gateway makes the upstream handshake itself, it supplies a missing name.
	mayOmitName := !unread || net.ParseIP(host) != nil
	if named != host && (hello.ServerName != "" || !mayOmitName) {
		return nil, refuse(event.NameMismatch, "the TLS name %.80q is not the name that was dialled", hello.ServerName)
	}
	if unread {
		c.muted = true // the alert for the error below must not reach the program
		return nil, errUnread
	}
	c.recording = false
	c.seen = c.seen[c.position:]
	c.position = 0
	leaf, err := c.session.gateway.authority.leaf(host)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		Certificates: []tls.Certificate{*leaf}, NextProtos: webProtocols, MinVersion: tls.VersionTLS12,
		// This connection never leaves the machine: small first records and tickets would only cost time.
		DynamicRecordSizingDisabled: true, SessionTicketsDisabled: true,
	}, nil
}
