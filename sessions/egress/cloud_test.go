package egress

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"atelier/sessions/egress/rule"
	"atelier/sessions/event"
)

const (
	toCloud      = "POST https://cloud.test/model/a/invoke"
	withCloudKey = "Authorization: Bearer atelier_placeholder_CLOUD"
)

// mockSigner signs with the body itself.
type mockSigner struct{ signed, rejected atomic.Int32 }

func (m *mockSigner) Sign(r *http.Request, body []byte) ([]string, error) {
	m.signed.Add(1)
	r.Header.Set("Authorization", fmt.Sprintf("session-token signs <%s>", body))
	return []string{"session-token", ""}, nil
}

func (m *mockSigner) Rejected() { m.rejected.Add(1) }

func cloudPolicy(signer Signer, allowed ...string) Policy {
	policy := allowing(append(allowed, "POST cloud.test/model")...)
	policy.Models.Hosts = []rule.Pattern{"cloud.test"}
	policy.Secrets = []Secret{NewCloudSecret(rule.Binding{Name: "CLOUD", Host: "cloud.test", Header: "Authorization"}, Cloud{
		Allow: rules("POST cloud.test/model"), Signer: signer,
		IsCall: func(q rule.Request) bool { return q.Path == "/model/a/invoke" },
	})}
	return policy
}

func TestOnlyCallsThatWereReadAreSigned(t *testing.T) {
	signer := &mockSigner{}
	r := newRig(t, cloudPolicy(signer, "cloud.test", event.AnyAddress), echo)
	r.expect(403, "only with calls to a model", "POST https://cloud.test/jobs", "{}", withCloudKey)
	r.expect(403, "only with calls to a model", "POST https://cloud.test/model/a/delete", "{}")
	r.expect(403, "only with calls to a model", toCloud, "{}", withCloudKey, "X-Http-Method-Override: DELETE")
	r.expect(403, "other than the one bound", toCloud, "{}", "Authorization: Bearer theirs")
	r.expect(403, "not a JSON object", toCloud, "a file", withCloudKey)
	r.expect(403, "Content-Type", toCloud, "{}", withCloudKey, "Content-Type: application/cbor")
	r.expect(403, "no.test", toCloud, withImage("https://no.test/"), withCloudKey)
	r.equal(r.network(), "")
	r.expect(200, "/jobs", "POST https://cloud.test/jobs", "{}")
	r.equal(signer.signed.Load(), int32(0))

	got := r.expect(200, `************* signs <{"a":1}>`, toCloud, `{"a":1}`, withCloudKey, "X-Amz-Target: theirs", "X_goog_user_project: theirs", "X-Amzn-Bedrock-Trace: kept")
	r.equal(strings.Contains(got.body, "theirs"), false)
	r.equal(strings.Contains(got.body, "kept"), true)
	r.expect(200, "signs <{}>", toCloud, "{}")

	offline := cloudPolicy(signer)
	offline.Offline = true
	r.open(offline)
	r.expect(403, "offline", toCloud, "{}")
	r.equal(signer.signed.Load(), int32(2))
}

func TestASignerHearsOfARejection(t *testing.T) {
	signer := &mockSigner{}
	r := newRig(t, cloudPolicy(signer), func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "expired", http.StatusForbidden) })
	r.expect(403, "expired", toCloud, "{}")
	r.equal(signer.rejected.Load(), int32(1))
}

func TestABucketNeedsARuleOfItsOwn(t *testing.T) {
	r := newRig(t, cloudPolicy(&mockSigner{}, event.AnyAddress, "storage.googleapis.com", "*.amazonaws.com", "GET shared.gs.invalid"), echo)
	for address, bucket := range map[string]string{
		"s3://pay/a": "pay.s3", "gs://pay/a": "pay.gs", "https://storage.googleapis.com/pay/a": "pay.gs", "https://pay.s3.eu-west-1.amazonaws.com/a": "pay.s3",
	} {
		r.expect(403, "atelier allow 'GET,HEAD "+bucket+".invalid'", toCloud, withImage(address))
		r.equal(strings.HasSuffix(r.event("deny "+bucket+".invalid:443 default").Args, "://pay/a in cloud storage, with your credentials"), true)
	}
	r.expect(403, "one bucket", toCloud, withImage("https://storage.googleapis.com/shared/../pay/a"))
	r.equal(r.network(), "")
	r.expect(200, "signs", toCloud, withImage("gs://shared/a"))
}

func TestALimitedKeyStaysOnItsPaths(t *testing.T) {
	policy := allowing("cloud.test")
	secret := must(NewSecret(rule.Binding{Name: "CLOUD", Host: "cloud.test", Header: "Authorization"}, "the-value"))
	secret.Only = rules("POST =cloud.test/responses")
	policy.Secrets = []Secret{secret}
	r := newRig(t, policy, echo)
	basic := "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte("a:"+secret.Placeholder))
	for _, header := range []string{withCloudKey, basic} {
		r.expect(403, "only with calls to a model", "POST https://cloud.test/files", "{}", header)
	}
	r.equal(r.network(), "")
	r.expect(200, "Bearer *********", "POST https://cloud.test/responses", "{}", withCloudKey)
}
