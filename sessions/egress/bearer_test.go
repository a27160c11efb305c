package egress

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"atelier/sessions/egress/rule"
)

func TestBearerIsAddedAndRenewed(t *testing.T) {
	var renewals atomic.Int64
	policy := allowing("ok.test", "http://ok.test")
	policy.Secrets = []Secret{NewBearerSecret(binding("TOKEN@ok.test"), Bearer{
		IsFor:    func(q rule.Request) bool { return strings.HasPrefix(q.Path, "/mcp") },
		Token:    func(context.Context) (string, error) { return fmt.Sprint("token-", renewals.Load()), nil },
		Rejected: func(string) { renewals.Add(1) },
	})}
	r := newRig(t, policy, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer token-0" || r.URL.Path == "/mcp/never" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprintf(w, "%s with [%s]", must(io.ReadAll(r.Body)), r.Header.Get("Authorization"))
	})
	r.expect(200, "call with [Bearer *******]", "POST https://ok.test/mcp", "call")
	r.expect(200, "with []", "GET https://ok.test/other", "")
	r.expect(200, "with []", "GET http://ok.test/mcp", "")
	r.expect(403, "only to the address at which they signed in", "GET https://ok.test/other", "", "Authorization: "+placeholder)
	r.expect(403, "a credential other than", "GET https://ok.test/mcp", "", "Authorization: Bearer theirs")
	r.expect(401, "with [Bearer *******]", "GET https://ok.test/mcp/never", "")
	r.equal(renewals.Load(), int64(3))
}

func TestBearerPassesOnARejectionOfItsOnlyToken(t *testing.T) {
	var requests atomic.Int64
	policy := allowing("ok.test")
	policy.Secrets = []Secret{NewBearerSecret(binding("TOKEN@ok.test"), Bearer{
		IsFor:    func(rule.Request) bool { return true },
		Token:    func(context.Context) (string, error) { return "the-only-token", nil },
		Rejected: func(string) {},
	})}
	r := newRig(t, policy, func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		http.Error(w, "not this call", http.StatusUnauthorized)
	})
	r.expect(401, "not this call", "POST https://ok.test/mcp", "call")
	r.equal(requests.Load(), int64(1))
}

func TestGooglesKeyMovesOutOfTheQuery(t *testing.T) {
	policy := allowing("ok.test")
	policy.Secrets = []Secret{must(NewSecret(binding("TOKEN@ok.test=x-goog-api-key"), realValue))}
	r := newRig(t, policy, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.RequestURI, " ", r.Header.Get("X-Goog-Api-Key") == realValue)
	})
	r.expect(200, "/model?alt=sse true", "GET https://ok.test/model?key="+placeholder+"&alt=sse", "")
	r.expect(403, "the parameter key", "GET https://ok.test/model?key=theirs", "")
}
