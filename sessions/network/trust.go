package network

import (
	"crypto/x509"
	"encoding/pem"
	"strings"

	"atelier/guest/spec"
	"atelier/sessions/plan"
)

// trustFiles returns the files from which a cage's programs read the gateway's PEM certificate.
// Every session of a workstation gets the same, so a spare cage can have them in advance.
func trustFiles(certificate []byte) ([]spec.File, error) {
	block, _ := pem.Decode(certificate)
	parsed, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return nil, err
	}
	nss, err := nssFiles(parsed)
	return append(nss,
		spec.File{Path: spec.TrustBundle, Content: certificate},
		spec.File{Path: spec.GatewayCertificate, Content: certificate},
		spec.File{Path: spec.JavaTrustStore, Content: spec.JavaStore(certificate)},
	), err
}

// addTrust makes the programs in a session's cage trust the gateway.
func (n *Network) addTrust(p *plan.Plan) {
	p.Open.Cage.Files = append(p.Open.Cage.Files, n.trustFiles...)
	for _, name := range []string{
		"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "PIP_CERT", "CARGO_HTTP_CAINFO",
		"AWS_CA_BUNDLE", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "CONDA_SSL_VERIFY",
	} {
		p.AddEnv(name + "=" + spec.TrustBundle)
	}
	p.AddEnv("NODE_EXTRA_CA_CERTS="+spec.GatewayCertificate, "DENO_CERT="+spec.GatewayCertificate)
	p.AddEnv(javaOptions(p.Open.Env))
}

// javaOptions returns the variable for a Java that has a trust store of its own, as one from an
// image or a download does. It keeps the options that env has.
func javaOptions(env []string) string {
	const variable = "JAVA_TOOL_OPTIONS="
	earlier := ""
	for _, pair := range env {
		if value, found := strings.CutPrefix(pair, variable); found {
			earlier = value + " "
		}
	}
	return variable + earlier + "-Djavax.net.ssl.trustStore=" + spec.JavaTrustStore
}
