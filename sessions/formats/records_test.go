package formats

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"atelier/sessions/agents"
	"atelier/sessions/config"
	"atelier/sessions/egress"
	"atelier/sessions/egress/registry"
	"atelier/sessions/forge"
	"atelier/sessions/toolbox"
)

func TestRulesAndTrust(t *testing.T) {
	project := unpack(t)
	loaded, err := project.Load()
	check(t, err)
	expect(t, "what awaits trust", loaded.Untrusted, nil)
	rules, err := project.Rules(loaded)
	check(t, err)
	var listed []string
	for _, r := range rules {
		listed = append(listed, fmt.Sprintf("%s deny=%t from %s", r.Rule, r.Deny, r.Source))
	}
	expect(t, "rules", listed, []string{
		"GET api.example.test/v1 deny=false from saved",
		"ads.example.test deny=true from saved",
		"docs.example.test deny=false from atelier.toml",
	})
}

func TestAnsweredOffer(t *testing.T) {
	project := unpack(t)
	expect(t, "what the project calls for", toolbox.Detect(project.Root).Toolchains, []string{"go@1.24.0"})
	offer, err := toolbox.PendingOffer(project)
	check(t, err)
	expect(t, "the offer still to answer", offer, nil)
}

func TestSecrets(t *testing.T) {
	project := unpack(t)
	listed, err := project.Dirs.Secrets()
	check(t, err)
	expect(t, "secrets", listed, []config.StoredSecret{
		{Name: "COMMAND_SECRET", Place: config.InCommand, Command: []string{"echo", "fake-output"}},
		{Name: "FILE_SECRET", Place: config.InFile},
	})
	value, err := project.Host(nil).Secret("FILE_SECRET")
	check(t, err)
	expect(t, "the value", strings.TrimSpace(value), "fake-value")
}

func TestLogins(t *testing.T) {
	project := unpack(t)
	repository, err := forge.Bound(project).Read()
	check(t, err)
	expect(t, "the GitHub repository", repository.Name, "example/project")

	preset, err := agents.Load(project.Dirs, "mine")
	check(t, err)
	account := preset.Account(project)
	standIn, err := account.Placeholder()
	check(t, err)
	if standIn == nil {
		t.Fatal("nobody is signed in")
	}
	expect(t, "scopes", standIn.Scopes, []string{"read", "write"})
	expect(t, "the plan", standIn.Claim("plan"), "fake")
	expect(t, "the day it began", account.Began().UTC().Format(time.DateOnly), "2027-01-02")
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// No function gives out the tokens. A renewal shows both, as it follows only when the stored one is rejected.
func TestLoginRenews(t *testing.T) {
	project := unpack(t)
	preset, err := agents.Load(project.Dirs, "mine")
	check(t, err)
	var renewal []byte
	server := roundTripper(func(r *http.Request) (response *http.Response, err error) {
		if r.URL.Host == "api.mine.test" {
			return &http.Response{StatusCode: http.StatusUnauthorized, Body: http.NoBody}, nil
		}
		renewal, err = io.ReadAll(r.Body)
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(`{"access_token":"fake-2"}`))}, err
	})
	var policy egress.Policy
	signIn := agents.SignIn{Account: preset.Account(project), Transport: server}
	signIn.Join(&policy)
	for _, address := range []string{"https://api.mine.test/", "https://auth.mine.test/oauth/token"} {
		r := httptest.NewRequest(http.MethodPost, address, strings.NewReader("grant_type=refresh_token"))
		r.Header.Set("Authorization", "Bearer fake-access")
		q, err := registry.RequestFor(r.URL)
		check(t, err)
		q.Method = r.Method
		response, err := policy.Wrap(q, server).RoundTrip(r)
		check(t, err)
		check(t, response.Body.Close())
	}
	expect(t, "the renewal", string(renewal), "client_id=fake-client&grant_type=refresh_token&refresh_token=fake-refresh")
}

func TestRegistryStore(t *testing.T) {
	store := registry.StoreIn(unpack(t).State)
	for address, want := range map[string][2]string{
		"https://packages.test/sample":                    {"application/json", `{"name":"sample"}`},
		"https://packages.test/sample/-/sample-1.0.0.tgz": {"application/octet-stream", "\x00\xffnot an archive\n"},
	} {
		recorded, err := store.Open(address + " */*")
		check(t, err)
		content, err := io.ReadAll(recorded)
		check(t, err)
		check(t, recorded.Close())
		expect(t, "head", recorded.Head, registry.Head{Version: 1, URL: address, Status: http.StatusOK, Type: want[0]})
		expect(t, "content", string(content), want[1])
	}
}
