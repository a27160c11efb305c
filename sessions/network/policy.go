package network

import (
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/net/http/httpproxy"

	"atelier/sessions/config"
	"atelier/sessions/egress"
	"atelier/sessions/plan"
)

// addUserPolicy adds the user's flags, settings and proxy to a policy.
func (n *Network) addUserPolicy(policy *egress.Policy, p *plan.Plan) error {
	flags := p.Request.Egress
	policy.Rules = slices.Concat(policy.Rules, egress.Entries("flag", false, flags.Allow...), egress.Entries("flag", true, flags.Deny...))
	policy.Routes = slices.Concat(policy.Routes, flags.Resolve, p.Config.Resolve)
	policy.HostPorts = slices.Concat(policy.HostPorts, flags.HostPorts, p.Config.HostPorts)
	policy.Offline = policy.Offline || flags.Offline
	eitherCase := func(name string) string { return cmp.Or(p.Host.Getenv(name), p.Host.Getenv(strings.ToLower(name))) }
	policy.Proxy = httpproxy.Config{HTTPSProxy: eitherCase("HTTPS_PROXY"), HTTPProxy: eitherCase("HTTP_PROXY"), NoProxy: eitherCase("NO_PROXY")}
	roots, err := UpstreamRoots(n.w.Config.Dirs, slices.Concat(flags.UpstreamCA, p.Config.UpstreamCA))
	policy.Roots = append(policy.Roots, roots...)
	return err
}

// UpstreamRoots reads the certificates in the user's files. A relative path starts from the settings' folder.
func UpstreamRoots(dirs config.Dirs, files []string) (roots []*x509.Certificate, _ error) {
	for _, file := range files {
		if !filepath.IsAbs(file) {
			file = filepath.Join(dirs.Config, file)
		}
		certificates, err := readCertificates(file)
		if err != nil {
			return nil, fmt.Errorf("upstream CA: %w", err)
		}
		roots = append(roots, certificates...)
	}
	return roots, nil
}

// readCertificates takes PEM as any editor saves it, or DER.
func readCertificates(file string) (certificates []*x509.Certificate, err error) {
	content, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	var der []byte
	for block, rest := pem.Decode([]byte(strings.TrimPrefix(string(content), "\ufeff"))); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			der = append(der, block.Bytes...)
		}
	}
	if der == nil {
		der = content
	}
	certificates, err = x509.ParseCertificates(der)
	if len(certificates) == 0 {
		return nil, fmt.Errorf("%s holds no certificate in PEM or DER form", file)
	}
	return certificates, err
}
