package scratch

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"atelier/sessions/control"
	"atelier/sessions/egress"
	"atelier/sessions/egress/rule"
)

// Services are mock HTTPS servers, by host name.
type Services map[string]http.Handler

// Metadata is a name that resolves to a cloud's metadata address.
const Metadata = "metadata.verify.test"

// servicesAddress is never dialled: it stands for the mocks, which live in memory.
var servicesAddress = netip.MustParseAddrPort("192.0.2.200:443")

var errNoNetwork = errors.New("this gateway has no network")

// Network is all that a self-test's gateway has for a dialer and a resolver. It opens no socket.
type Network struct {
	services    Services
	certificate string // the path of the one that the services show
	listener    *pipeListener
	server      *http.Server

	mu    sync.Mutex
	asked map[string]bool
}

// NewNetwork starts the services, and writes their certificate to a file in dir.
func NewNetwork(services Services, dir string) (*Network, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Atelier's mock services"}, DNSNames: slices.Collect(maps.Keys(services)),
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(0, 1, 0),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	certificateFile := filepath.Join(dir, "services.pem")
	if err := os.WriteFile(certificateFile, der, 0o600); err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	for host, handler := range services {
		mux.Handle(host+"/", handler)
	}
	n := &Network{services: services, certificate: certificateFile, listener: newPipeListener(), asked: map[string]bool{}, server: &http.Server{
		Handler: mux, ErrorLog: log.New(io.Discard, "", 0),
		// A pipe has no buffer, so a ticket that the server sent unasked could block both ends.
		TLSConfig: &tls.Config{SessionTicketsDisabled: true, Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}},
	}}
	go n.server.ServeTLS(n.listener, "", "") //nolint:errcheck // ends with Close
	return n, nil
}

// Close stops the services.
func (n *Network) Close() { _ = n.server.Close() }

// Options are for sessions.Options.Network.
func (n *Network) Options() *egress.Options {
	return &egress.Options{Dial: n.dial, Resolve: n.resolve, Records: n}
}

// AddTo lets a session find and trust the services. It allows none of them.
func (n *Network) AddTo(options *control.EgressOptions) {
	for host := range n.services {
		options.Resolve = append(options.Resolve, rule.Route{Host: rule.Pattern(host), To: servicesAddress})
	}
	options.UpstreamCA = append(options.UpstreamCA, n.certificate)
}

// Asked reports whether a gateway with a network would have looked up a name, or dialled an address.
func (n *Network) Asked(nameOrAddress string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.asked[nameOrAddress]
}

func (n *Network) note(nameOrAddress string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.asked[nameOrAddress] = true
}

func (n *Network) dial(ctx context.Context, address string) (net.Conn, error) {
	if address == servicesAddress.String() {
		return n.listener.dial(ctx)
	}
	n.note(address)
	return nil, errNoNetwork
}

func (n *Network) resolve(_ context.Context, host string) ([]netip.Addr, error) {
	if host == Metadata {
		return []netip.Addr{netip.MustParseAddr("169.254.169.254")}, nil
	}
	n.note(host)
	return nil, errNoNetwork
}

// LookupSRV only takes a note, for Asked.
func (n *Network) LookupSRV(_ context.Context, _, _, name string) (string, []*net.SRV, error) {
	n.note(strings.TrimSuffix(name, "."))
	return "", nil, errNoNetwork
}

// LookupTXT only takes a note, for Asked.
func (n *Network) LookupTXT(_ context.Context, name string) ([]string, error) {
	n.note(strings.TrimSuffix(name, "."))
	return nil, errNoNetwork
}
