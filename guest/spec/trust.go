package spec

// The files from which a cage's programs learn to trust the gateway.
const (
	// TrustBundle stands in place of the system's roots.
	TrustBundle = "/etc/ssl/certs/ca-certificates.crt"
	// JavaTrustStore is TrustBundle for Java, at the place where Debian's and Alpine's look for it.
	JavaTrustStore = "/etc/ssl/certs/java/cacerts"
	// GatewayCertificate is the gateway's alone, for programs that add to their own roots.
	GatewayCertificate = "/etc/ssl/atelier.pem"
)
