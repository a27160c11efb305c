package egress

import (
	"bufio"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
)

// dribble sends a few bytes at a time.
type dribble struct{ net.Conn }

func (d dribble) Write(p []byte) (int, error) {
	for part := range slices.Chunk(p, 97) {
		if _, err := d.Conn.Write(part); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

// handshake returns the status of a request over TLS, or 0 if there was none.
func (r *rig) handshake(address string, config *tls.Config) int {
	conn := tls.Client(dribble{r.connect(address)}, config)
	defer conn.Close()
	_, _ = io.WriteString(conn, "GET / HTTP/1.0\r\n\r\n")
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}

func TestLargeHelloInPieces(t *testing.T) {
	r := newRig(t, allowing("ok.test", "tls://pinned.test"), echo)
	for name, authority := range map[string]*authority{"ok.test": r.gateway.authority, "pinned.test": r.origin} {
		config := trusting(authority, name)
		config.CurvePreferences = []tls.CurveID{tls.X25519MLKEM768}
		config.NextProtos = append(slices.Repeat([]string{strings.Repeat("p", 200)}, 20), "http/1.1")
		r.equal(r.handshake(name+":443", config), 200)
	}
}

// helloNaming is a TLS 1.2 hello with the server's name last, after padding. Its answer is not encrypted.
func helloNaming(name string, padding int) string {
	sized := func(content string) string {
		return string([]byte{byte(len(content) >> 8), byte(len(content))}) + content
	}
	extensions := "\x00\x0a" + sized(sized("\x00\x17")) + "\x00\x0d" + sized(sized("\x04\x03")) + // P-256, and ECDSA with it
		"\x00\x15" + sized(string(make([]byte, padding))) + "\x00\x00" + sized(sized("\x00"+sized(name)))
	return "\x16\x03\x01" + sized("\x01\x00"+sized("\x03\x03"+string(make([]byte, 33))+sized("\xc0\x2b")+"\x01\x00"+sized(extensions)))
}

func TestNameAtTheEndOfALargeHello(t *testing.T) {
	r := newRig(t, allowing("ok.test"), echo)
	certificate := string(must(r.gateway.authority.leaf("ok.test")).Certificate[0])
	for _, padding := range []int{0, 2000, 16000} {
		for name, certified := range map[string]bool{"ok.test": true, "no.test": false} {
			conn := r.connect("ok.test:443")
			_, _ = io.WriteString(dribble{conn}, helloNaming(name, padding))
			_ = conn.CloseWrite()
			answer, _ := io.ReadAll(conn)
			_ = conn.Close()
			r.equal(strings.Contains(string(answer), certificate), certified)
		}
		r.event("deny ok.test:443 mismatch")
	}
}

func TestTLSNameMustBeTheDialledName(t *testing.T) {
	r := newRig(t, allowing("ok.test", "other.test", "tls://pinned.test"), echo)
	for _, host := range []string{"ok.test", "pinned.test"} {
		r.equal(r.handshake(host+":443", &tls.Config{ServerName: "other.test", InsecureSkipVerify: true}), 0) //nolint:gosec // the gateway is what must refuse
		r.event("deny " + host + ":443 mismatch")
	}
	r.equal(r.network(), "")
}

func TestUpstreamIsVerified(t *testing.T) {
	r := newRig(t, bound("TOKEN@*.test"), func(http.ResponseWriter, *http.Request) { t.Error("a request reached an unverified server") })
	for _, host := range []string{"forged.test", "misnamed.test"} {
		r.expect(502, "--upstream-ca", "GET https://"+host+"/", "", "Authorization: Bearer "+placeholder)
	}
}

func TestOnlyHTTPPassesAnOrdinaryRule(t *testing.T) {
	r := newRig(t, allowing("ok.test", "http://ok.test", "tls://pinned.test"), echo)
	r.equal(r.raw("ok.test:443", "SSH-2.0-x\r\n")+r.raw("pinned.test:443", "SSH-2.0-x\r\n"), "")
	config := trusting(r.origin, "ok.test")
	config.NextProtos = []string{"postgresql"}
	r.equal(r.handshake("ok.test:443", config), 0)
	inside := tls.Client(r.connect("ok.test:443"), trusting(r.gateway.authority, "ok.test"))
	must(inside.Write([]byte("\x00\x01 not HTTP\r\n\r\n")))
	r.equal(strings.HasPrefix(string(must(io.ReadAll(inside))), "HTTP/1.1 400"), true)
	_ = inside.Close()
	r.expect(403, "only upgrade", "GET http://ok.test/", "", "Connection: upgrade", "Upgrade: other")
	r.equal(strings.Contains(r.raw("ok.test:80", "CONNECT / HTTP/1.1\r\nHost: ok.test\r\n\r\n"), "not a proxy"), true)
	r.equal(r.network(), "")
}

func TestPinnedClientIsToldOfPassThrough(t *testing.T) {
	r := newRig(t, allowing("ok.test"), echo)
	r.equal(r.handshake("ok.test:443", trusting(r.origin, "ok.test")), 0)
	r.equal(strings.Contains(r.event("deny ok.test:443 handshake").Reason, "may not trust"), true)
}

func TestDenyRuleIsNotPassedThrough(t *testing.T) {
	policy := allowing("tls://ok.test")
	policy.Rules = append(policy.Rules, Entries("test", true, rules("ok.test/admin")...)...)
	r := newRig(t, policy, echo)
	r.expect(200, "", "GET https://ok.test/", "")
	r.expect(403, "on purpose", "GET https://ok.test/admin", "")
}

func TestCertificatesSuitAGuestWhoseClockIsBehind(t *testing.T) {
	r := newRig(t, allowing("ok.test"), echo)
	config := trusting(r.gateway.authority, "ok.test")
	config.Time = func() time.Time { return time.Now().Add(-48 * time.Hour) }
	r.equal(r.handshake("ok.test:443", config), 200)
}
