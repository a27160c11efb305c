package egress

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"atelier/sessions/egress/rule"
)

const (
	realValue   = "sk-real/0123456789abcdef"
	placeholder = "atelier_placeholder_TOKEN"
)

func binding(text string) (b rule.Binding) {
	must(0, b.UnmarshalText([]byte(text)))
	return b
}

// bound allows every name under .test, and binds realValue.
func bound(text string) Policy {
	policy := allowing("ok.test", "*.test", "http://*.test")
	policy.Secrets = []Secret{must(NewSecret(binding(text), realValue+"\n"))}
	return policy
}

// hexEcho is echo in a form that masking does not know, so that a test sees what the server did.
func hexEcho(w http.ResponseWriter, r *http.Request) {
	seen := &pageBuffer{}
	echo(seen, r)
	_, _ = fmt.Fprintf(w, "%x", seen.content)
}

func (r *rig) serverSaw(line, body string, headers ...string) (seen string) {
	r.Helper()
	_, _ = fmt.Sscanf(r.expect(200, "", line, body, headers...).body, "%x", &seen)
	return seen
}

func basicOf(pair string) string {
	return "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(pair))
}

func TestSecretIsSwappedInItsOneHeader(t *testing.T) {
	r := newRig(t, bound("TOKEN@ok.test"), hexEcho)
	for sent, want := range map[string]string{
		"Authorization: Bearer " + placeholder: "Authorization: Bearer " + realValue,
		"Authorization: " + placeholder:        "Authorization: " + realValue,
		basicOf("git:" + placeholder):          basicOf("git:" + realValue),
		basicOf(placeholder + ":"):             basicOf(realValue + ":"),
	} {
		r.equal(strings.Contains(r.serverSaw("GET https://ok.test/", "", sent), want+"\r\n"), true)
	}
	seen := r.serverSaw("POST https://ok.test/"+placeholder+"?q="+placeholder, "printed "+placeholder, "X-Note: "+placeholder, "X-Api-Key: "+placeholder)
	r.equal(strings.Count(seen, placeholder), 5)
}

func TestSecretGoesToItsHostAlone(t *testing.T) {
	r := newRig(t, bound("TOKEN@ok.test=X-Key"), func(w http.ResponseWriter, request *http.Request) {
		if request.URL.Path == "/away" {
			http.Redirect(w, request, "https://other.test/", http.StatusFound)
			return
		}
		hexEcho(w, request)
	})
	r.client.CheckRedirect = nil // Go's client sends a header like this one on to any host
	seen := r.serverSaw("GET https://ok.test/away", "", "X-Key: "+placeholder)
	r.equal(strings.Contains(seen, "other.test") && strings.Contains(seen, "X-Key: "+placeholder), true)
	r.equal(r.event("deny other.test:443 secret").Action, "misplaced-secret")
	r.expect(403, "only over HTTPS", "GET http://ok.test/", "", "X-Key: "+placeholder)
}

func TestBoundHostTakesNoOtherCredential(t *testing.T) {
	policy := bound("TOKEN@ok.test")
	policy.Rules = append(policy.Rules, allowing("tls://ok.test", "tcp://ok.test:443", "tcp://ok.test:22").Rules...)
	r := newRig(t, policy, func(http.ResponseWriter, *http.Request) { t.Error("it reached the server") })
	const other = "sk-another-0123456789-account"
	for _, header := range []string{
		"Authorization: Bearer " + other, "X-Api-Key: " + other, "x_api_key: " + other, "X-Goog-Api-Key: " + other, "Cookie: session=" + other,
		"Authorization: Bearer " + placeholder + ", Bearer " + other, basicOf(other + ":" + placeholder), "Sec-WebSocket-Protocol: api-key." + other,
	} {
		r.expect(403, "other than the one bound", "GET https://ok.test/", "", "Authorization: Bearer "+placeholder, header)
	}
	for _, query := range []string{"key=", "a=1&API_KEY=", "%6bey=", "a=1;access_token="} {
		r.expect(403, "other than the one bound", "GET https://ok.test/?"+query+other, "")
	}
	r.equal(r.handshake("ok.test:443", trusting(r.origin, "ok.test")), 0)
	r.equal(r.raw("ok.test:22", "SSH-2.0-x\r\n"), "")
	r.event("deny ok.test:22 secret")
	r.equal(r.network(), "")
}

func TestValueThatComesBackIsMasked(t *testing.T) {
	r := newRig(t, bound("TOKEN@ok.test"), func(w http.ResponseWriter, request *http.Request) {
		got := request.Header.Get("Authorization")
		w.Header().Set("Trailer", "X-After")
		w.Header().Set("X-Seen", got)
		w.Header().Set("Set-Cookie", "earned=1")
		var out io.Writer = w
		if request.URL.Path == "/gzip" {
			w.Header().Set("Content-Encoding", "gzip")
			packed := gzip.NewWriter(w)
			defer packed.Close()
			out = packed
		}
		for _, b := range []byte(got + " " + url.QueryEscape(got)) {
			_, _ = out.Write([]byte{b})
			w.(http.Flusher).Flush()
		}
		w.Header().Set("X-After", got)
	})
	for _, client := range []*http.Client{r.client, r.newClient(true)} {
		for _, path := range []string{"/", "/gzip"} {
			request := must(http.NewRequest(http.MethodGet, "https://ok.test"+path, nil))
			request.Header.Set("Authorization", "Bearer "+placeholder)
			response := must(client.Do(request)) //nolint:bodyclose // closed below
			all := fmt.Sprint(string(must(io.ReadAll(response.Body))), response.Header, response.Trailer)
			_ = response.Body.Close()
			if strings.Contains(all, "0123") || strings.Contains(all, "earned") || strings.Count(all, strings.Repeat("*", len(realValue)-maxChancePrefix)) != 4 {
				t.Errorf("%s: %s", path, all)
			}
		}
	}
	r.client.CloseIdleConnections()
	r.send("GET https://ok.test/"+realValue, "")
	r.session.Close(0)
	shown := fmt.Sprintf("%v %+v %#v %s", r.events, r.session.policy.Secrets, r.session.policy.Secrets, must(json.Marshal(r.session.policy.Secrets)))
	r.equal(strings.Contains(shown, "0123"), false)
}

type roundTrip func(*http.Request) (*http.Response, error)

func (f roundTrip) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestChangingSecretAndWrap(t *testing.T) {
	var uses atomic.Int64
	policy := allowing("ok.test")
	policy.Secrets = []Secret{NewChangingSecret(binding("TOKEN@ok.test"), func(context.Context) (string, error) { return fmt.Sprint("token-", uses.Add(1)), nil })}
	policy.Wrap = func(_ rule.Request, next http.RoundTripper) http.RoundTripper {
		return roundTrip(func(request *http.Request) (*http.Response, error) {
			request.Header.Set("X-Wrapped", strings.ToUpper(request.Header.Get("Authorization")))
			return next.RoundTrip(request)
		})
	}
	r := newRig(t, policy, echo)
	for _, want := range []string{"TOKEN-1", "TOKEN-2"} {
		got := r.expect(200, "X-Wrapped: "+want, "GET https://ok.test/", "", "Authorization: "+placeholder)
		r.equal(strings.Contains(got.body, "Authorization: *******\r\n"), true)
	}
}

// pieces returns its bytes in reads of a fixed size.
type pieces struct {
	io.Reader
	size int
}

func (p pieces) Read(b []byte) (int, error) { return p.Reader.Read(b[:min(len(b), p.size)]) }

func FuzzMaskedReader(f *testing.F) {
	f.Add("before ", " after", uint8(1))
	f.Add(realValue[:9], realValue[:9], uint8(4))
	f.Fuzz(func(t *testing.T, before, after string, size uint8) {
		m, text := masks{}.with(realValue), before+realValue+after
		got := must(io.ReadAll(&maskedReader{masks: m, source: pieces{strings.NewReader(text), int(size) + 1}}))
		whole := []byte(m.text(text))
		for i := range min(len(got), len(whole)) {
			// The first few bytes of a value may have gone out before it was known to be one.
			if got[i] != whole[i] && (got[i] != text[i] || i >= maxChancePrefix && bytes.Equal(got[i-maxChancePrefix:i], []byte(text[i-maxChancePrefix:i])) && bytes.Count(whole[i-maxChancePrefix:i], []byte("*")) == maxChancePrefix && !strings.Contains(text, "*")) {
				t.Fatalf("%q became %q, want %q", text, got, whole)
			}
		}
		if len(got) != len(text) || bytes.Contains(got, []byte(realValue)) {
			t.Fatalf("%q became %q", text, got)
		}
	})
}
