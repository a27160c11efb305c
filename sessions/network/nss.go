package network

import (
	"crypto/sha1" //nolint:gosec // NSS names a certificate by it
	"crypto/x509"
	"encoding/asn1"
	"encoding/binary"
	"fmt"

	"atelier/guest/spec"
)

// Chromium takes added roots from the NSS library, which finds its modules in the home. So does the
// headless shell that Playwright runs, which reads no policy file. The home outlasts the gateway's
// certificate, so it only names a read-only database elsewhere. With no database of keys beside
// that one, NSS asks for no signature on its rows.
const (
	nssFolder  = "/etc/ssl"
	nssModules = "library=libsoftokn3.so\nname=Atelier\n" +
		"parameters=configdir='sql:" + nssFolder + "' certPrefix='atelier-' tokenDescription='Atelier' flags=readOnly,noKeyDB\n\n"
)

// nssFiles returns the files that make NSS trust a root for servers.
func nssFiles(root *x509.Certificate) ([]spec.File, error) {
	serial, err := asn1.Marshal(root.SerialNumber)
	if err != nil {
		return nil, err
	}
	// The values of PKCS #11, and NSS's additions to it.
	number := func(n uint32) []byte { return binary.BigEndian.AppendUint32(nil, n) }
	var (
		yes, no                      = []byte{1}, []byte{0}
		certificateClass, trustClass = number(1), number(0xce534353)
		trustedRoot, notTrusted      = number(0xce534352), number(0xce534353)
		label                        = []byte(root.Subject.CommonName)
		hash                         = sha1.Sum(root.Raw) //nolint:gosec // as above
	)
	// Each attribute is a column. One row is the certificate, and the other says what it is trusted for.
	columns := []string{"id"}
	certificate := []any{byte(1)}
	trust := []any{byte(2)}
	for _, attribute := range []struct {
		code               uint32
		certificate, trust any
	}{
		{0x0, certificateClass, trustClass},    // CKA_CLASS
		{0x1, yes, yes},                        // CKA_TOKEN
		{0x2, no, no},                          // CKA_PRIVATE
		{0x3, label, label},                    // CKA_LABEL
		{0x11, root.Raw, nil},                  // CKA_VALUE
		{0x80, number(0), nil},                 // CKA_CERTIFICATE_TYPE: X.509
		{0x81, root.RawIssuer, root.RawIssuer}, // CKA_ISSUER
		{0x82, serial, serial},                 // CKA_SERIAL_NUMBER
		{0x101, root.RawSubject, nil},          // CKA_SUBJECT
		{0x102, root.SubjectKeyId, nil},        // CKA_ID
		{0xce536358, nil, trustedRoot},         // CKA_TRUST_SERVER_AUTH
		{0xce536359, nil, notTrusted},          // CKA_TRUST_CLIENT_AUTH
		{0xce53635a, nil, notTrusted},          // CKA_TRUST_CODE_SIGNING
		{0xce53635b, nil, notTrusted},          // CKA_TRUST_EMAIL_PROTECTION
		{0xce536360, nil, no},                  // CKA_TRUST_STEP_UP_APPROVED
		{0xce5363b4, nil, hash[:]},             // CKA_CERT_SHA1_HASH
		{0xce5363b5, nil, nil},                 // CKA_CERT_MD5_HASH
	} {
		columns = append(columns, fmt.Sprintf("a%x", attribute.code))
		certificate = append(certificate, attribute.certificate)
		trust = append(trust, attribute.trust)
	}
	database, err := sqliteFile("nssPublic", columns, certificate, trust)
	return []spec.File{
		{Path: nssFolder + "/atelier-cert9.db", Content: database},
		{Path: spec.Home + "/.pki/nssdb/pkcs11.txt", Content: []byte(nssModules)},
	}, err
}
