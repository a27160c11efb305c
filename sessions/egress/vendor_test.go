package egress

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"atelier/sessions/egress/rule"
	"atelier/sessions/event"
)

const (
	toModel   = "POST https://api.anthropic.com/v1/messages"
	fetchTool = `{"tools":[{"type":"web_fetch_20250910"}]}`
)

func withImage(address string) string {
	return `{"messages":[{"content":[{"type":"image","source":{"type":"url","url":"` + address + `"}}]}]}`
}

func gzipped(text string) string {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, _ = io.WriteString(packer, text)
	_ = packer.Close()
	return packed.String()
}

func TestVendorReachesOnlyWhatTheCageMay(t *testing.T) {
	policy := allowing("api.anthropic.com", "GET pictures.test", "docs.test", "*.docs.test", "wiki.test", "*.wiki.test", "bound.test")
	policy.Rules = append(policy.Rules, Entries("test", true, rules("pictures.test/private", "staff.wiki.test/pay")...)...)
	policy.Secrets = []Secret{must(NewSecret(rule.Binding{Name: "KEY", Host: "bound.test", Header: "Authorization"}, "the-value"))}
	r := newRig(t, policy, echo)

	r.expect(403, "have the vendor GET https://no.test:443/a.png: no rule allows it", toModel, withImage("https://no.test/a.png"))
	r.equal(r.event("deny no.test:443 default").Action, event.ByVendor)
	r.event("deny api.anthropic.com:443 vendor")
	r.expect(403, "no.test", toModel, gzipped(withImage("https://no.test/")), "Content-Encoding: gzip")
	r.expect(403, "no.test", "POST https://api.anthropic.com/v1/%6dessages", withImage("https://no.test/"))
	r.expect(403, "denied by a rule", toModel, withImage("https://pictures.test/private/a"))
	r.expect(403, "POST https://pictures.test", toModel, `{"mcp_servers":[{"url":"https://pictures.test/mcp"}]}`)
	r.expect(403, "a secret is bound", toModel, `{"mcp_servers":[{"url":"https://bound.test/mcp"}]}`)
	r.expect(403, "denied by a rule", toModel, `{"tools":[{"type":"web_fetch_20250910","allowed_domains":["wiki.test"]}]}`)
	r.expect(403, "twice", toModel, `{"tools":[],"tools":[]}`)
	r.expect(403, "Content-Type", toModel, `{}`, "Content-Type: multipart/form-data; boundary=a")
	r.expect(403, "its query", toModel+"?tools.urlContext=", "")
	r.equal(r.network(), "")

	r.expect(200, withImage("https://pictures.test/a"), toModel, withImage("https://pictures.test/a"))
	r.equal(r.event("allow pictures.test:443 GET pictures.test").Args, "have api.anthropic.com fetch it")
	r.expect(200, "docs.test", toModel, `{"tools":[{"type":"web_fetch_20250910","allowed_domains":["docs.test"]}]}`)
	r.expect(200, gzipped(`{"system":"https://no.test"}`), toModel, gzipped(`{"system":"https://no.test"}`), "Content-Encoding: gzip")
	r.expect(200, "a file", "POST https://api.anthropic.com/v1/files", "a file")
	r.equal(r.network(), "api.anthropic.com "+public+":443")
}

func TestJSONIsReadAtAnyPathOfAModelsHost(t *testing.T) {
	const moderations = "POST https://api.openai.com/v1/moderations"
	image := withImage("https://no.test/")
	r := newRig(t, allowing("api.openai.com"), echo)
	r.expect(403, "no.test", moderations, image)
	r.expect(403, "no.test", moderations, gzipped(image), "Content-Encoding: gzip")
	r.expect(403, "Content-Type", moderations, " "+image, "Content-Type: text/plain")
	r.expect(403, "not a JSON object", moderations, "\ufeff"+image)
	r.equal(r.network(), "")
	r.expect(200, `{"input":"a"}`, moderations, `{"input":"a"}`, "Content-Type: application/json")
	r.expect(200, "--a", "POST https://api.openai.com/v1/files?purpose=a", "--a", "Content-Type: multipart/form-data; boundary=a")
}

func TestAnAddressInAHeaderIsJudged(t *testing.T) {
	r := newRig(t, allowing("api.anthropic.com", "ok.test"), echo)
	r.expect(403, "have the vendor POST https://no.test", toModel, "{}", "Helicone-Target-Url: https://no.test")
	r.expect(403, "have the vendor POST https://no.test", "GET https://api.anthropic.com/v1/models", "", "X-To: https://no.test")
	for _, header := range []string{"X-Portkey-Custom-Host: no.test", `X-Portkey-Config: {"custom_host":"https:\/\/no.test"}`, "X-To: https://ok.test/,https://no.test"} {
		r.expect(403, "without that header", toModel, "{}", header)
	}
	r.equal(r.network(), "")
	r.expect(200, "ok.test", toModel, "{}", "Helicone-Target-Url: https://ok.test", "HTTP-Referer: https://no.test", "User-Agent: a (+https://no.test)",
		`X-Codex-Turn-Metadata: {"origin":"https://no.test/a.git"}`)
}

func TestAToolForADomainNeedsARuleForAllOfIt(t *testing.T) {
	const container = `{"tools":[{"type":"shell","environment":{"type":"container_auto","network_policy":{"type":"allowlist","allowed_domains":["box.test"]}}}]}`
	const fetch = `{"tools":[{"type":"web_fetch_20250910","allowed_domains":["docs.test"]}]}`
	narrow := []string{"api.anthropic.com", "POST =box.test/", "GET,POST box.test", "GET =docs.test/", "GET =*.docs.test/"}
	r := newRig(t, allowing(narrow...), echo)
	r.expect(403, "atelier allow box.test\n", toModel, container)
	r.equal(r.event("deny api.anthropic.com:443 vendor").Remedy.Rule, "box.test")
	r.expect(403, "atelier allow 'GET,HEAD docs.test'", toModel, fetch)
	r.open(allowing(append(narrow, "box.test", "GET,HEAD docs.test", "GET,HEAD *.docs.test")...))
	r.expect(200, "box.test", toModel, container)
	r.expect(200, "docs.test", toModel, fetch)
}

func TestABodyThatStallsIsGivenUp(t *testing.T) {
	r := newRig(t, allowing("http://api.anthropic.com"), echo)
	r.gateway.bodyTimeout = 20 * time.Millisecond
	conn := r.connect("api.anthropic.com:80")
	defer conn.Close()
	must(io.WriteString(conn, "POST /v1/messages HTTP/1.1\r\nHost: api.anthropic.com\r\nContent-Length: 67108863\r\n\r\n"))
	r.equal(strings.Contains(r.event("deny api.anthropic.com:80 limit").Reason, "did not arrive in time"), true)
}

func TestAModelsHostIsNeverPassedUnread(t *testing.T) {
	r := newRig(t, allowing("tls://api.anthropic.com"), echo)
	r.expect(403, "no.test", toModel, withImage("https://no.test/"))
	r.equal(r.network(), "")
}

func TestAToolForAnyAddressIsOneQuestion(t *testing.T) {
	r := newRig(t, allowing("api.anthropic.com"), echo)
	r.expect(403, "atelier allow any-address.invalid", toModel, fetchTool)
	r.expect(403, "atelier allow 'POST =no.test/mcp'", toModel, `{"mcp_servers":[{"url":"https://no.test/mcp"}]}`)
	r.gateway.SetAttended(true)

	answered := r.ask(toModel, fetchTool)
	r.equal(r.oldest().Attempt.Args, "have api.anthropic.com reach any address, through web_fetch_20250910")
	must(r.gateway.Answer(r.oldest().ID, false, "me"))
	r.equal((<-answered).status, 403)
	r.expect(403, "the user said no", toModel, fetchTool)

	r.open(allowing("api.anthropic.com"))
	answered = r.ask(toModel, fetchTool)
	r.session.Edit(func(own []Entry) []Entry { return append(own, Entries("answer", false, rules(event.AnyAddress)...)...) })
	r.equal((<-answered).status, 200)
	r.expect(200, "web_fetch", toModel, fetchTool)
	r.expect(200, "no JSON", toModel, "no JSON", "Content-Type: application/grpc")
}

func TestSearchIsShownAndOpensNoPage(t *testing.T) {
	const search = `{"tools":[{"type":"web_search"}]}`
	r := newRig(t, allowing("api.openai.com"), echo)
	got := r.expect(200, `{"tools":[{"external_web_access":false,"type":"web_search"}]}`, "POST https://api.openai.com/v1/responses", gzipped(search), "Content-Encoding: gzip")
	r.equal(strings.Contains(got.body, "gzip"), false)
	r.equal(r.event("allow api.openai.com:443 api.openai.com").Action, event.WebSearch)
	r.open(allowing("api.openai.com", event.AnyAddress))
	r.expect(200, search, "POST https://api.openai.com/v1/responses", search)
}

func TestEachMessageToAModelIsJudged(t *testing.T) {
	heard := make(chan string, 8)
	r := newRig(t, allowing("api.openai.com"), func(w http.ResponseWriter, r *http.Request) {
		defer close(heard)
		conn := must(websocket.Accept(w, r, &websocket.AcceptOptions{CompressionMode: websocket.CompressionContextTakeover}))
		defer conn.CloseNow()
		conn.SetReadLimit(-1)
		for kind, message, err := conn.Read(r.Context()); err == nil; kind, message, err = conn.Read(r.Context()) {
			heard <- string(message)
			_ = conn.Write(r.Context(), kind, message)
		}
	})
	options := &websocket.DialOptions{HTTPClient: r.client, CompressionMode: websocket.CompressionContextTakeover}
	conn, _, err := websocket.Dial(t.Context(), "wss://api.openai.com/v1/responses", options) //nolint:bodyclose // the library's
	must(conn, err).SetReadLimit(-1)
	defer conn.CloseNow()
	exchange := func(message string) string {
		// A writer sends it in several frames.
		writer := must(conn.Writer(t.Context(), websocket.MessageText))
		must(io.WriteString(writer, message[:len(message)/2]))
		must(io.WriteString(writer, message[len(message)/2:]))
		r.equal(writer.Close(), nil)
		_, answer, err := conn.Read(t.Context())
		return string(must(answer, err))
	}
	long := fmt.Sprintf(`{"input":%q}`, strings.Repeat("https://no.test ", 1<<16))
	r.equal(exchange(long) == long, true)
	r.equal(strings.Contains(exchange(withImage("https://no.test/")), "have the vendor GET https://no.test:443/"), true)
	_, _, err = conn.Read(t.Context())
	r.equal(websocket.CloseStatus(err), websocket.StatusPolicyViolation)
	r.event("deny api.openai.com:443 vendor")
	r.equal(<-heard == long && <-heard == "", true)
}

// BenchmarkModelRequest sends 1 MB through the gateway, read and unread, beside one parse of it.
func BenchmarkModelRequest(b *testing.B) {
	const turn = `{"role":"user","content":[{"type":"tool_result","tool_use_id":"toolu_1","content":"ok \tpackage\t0.1s\nPASS\n"}]},`
	body := `{"messages":[` + strings.Repeat(turn, 1<<20/len(turn)) + `{}]}`
	r := newRig(b, allowing("api.anthropic.com", "other.test"), func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) })
	for name, line := range map[string]string{"read": toModel, "unread": "POST https://other.test/v1/messages"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				r.expect(200, "", line, body)
			}
		})
	}
	b.Run("json.Unmarshal", func(b *testing.B) {
		for content := []byte(body); b.Loop(); {
			must(0, json.Unmarshal(content, new(any)))
		}
	})
}

func TestOwnModelMayBePrivateAndUnencrypted(t *testing.T) {
	binding := rule.Binding{Name: "KEY", Host: "gateway.test", Port: 80, Header: "X-Api-Key"}
	policy := allowing("POST =http://gateway.test/v1/messages", "POST =http://metadata.test/v1/messages", "http://other.test")
	policy.Secrets = []Secret{NewDummySecret(binding, "x")}
	policy.Secrets[0].Unencrypted = true
	policy.Models.Own = []rule.Request{{Host: "gateway.test", Port: 80}, {Host: "metadata.test", Port: 80}}
	r := newRig(t, policy, echo)
	r.locked(func() {
		r.names = map[string]string{"gateway.test": "10.0.0.5", "other.test": "10.0.0.5", "metadata.test": "169.254.169.254"}
	})
	r.expect(200, "X-Api-Key: x\r\n", "POST http://gateway.test/v1/messages", "{}", "X-Api-Key: atelier_placeholder_KEY")
	r.equal(r.network(), "gateway.test 10.0.0.5:80")
	r.expect(403, "no rule", "POST http://gateway.test/key/generate", "{}")
	r.expect(403, "no.test", "POST http://gateway.test/v1/messages", withImage("https://no.test/"))
	r.expect(403, "a private address", "GET http://other.test/", "")
	r.expect(403, "metadata address", "POST http://metadata.test/v1/messages", "{}")
	r.equal(r.network(), "other.test metadata.test")
}
