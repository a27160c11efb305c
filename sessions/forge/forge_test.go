package forge

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"atelier/sessions/config"
	"atelier/sessions/egress/rule"
)

const reads, beyond = "read acme/app", "use your GitHub token for more than reading acme/app"

// judge takes "METHOD HOST/PATH", for a request that carries the token.
func judge(line, body string) string {
	found := newAccess().inspect(request(line, body))
	return found.ImplicitRule + found.Ask
}

func request(line, body string) (rule.Request, *http.Request) {
	method, address, _ := strings.Cut(line, " ")
	r, _ := http.NewRequest(method, "https://"+address, strings.NewReader(body))
	r.Header.Set("Authorization", "token placeholder")
	return rule.Request{Scheme: rule.HTTPS, Host: r.Host, Port: 443, Method: method, Path: r.URL.EscapedPath(), Query: r.URL.RawQuery, Body: body != ""}, r
}

// answering is a server that makes its answer from the body of the request.
type answering func(body string) string

func (a answering) RoundTrip(r *http.Request) (*http.Response, error) {
	body, _ := io.ReadAll(r.Body)
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(a(string(body))))}, nil
}

// newAccess is for a GitHub where the pull request PR_1 is in acme/app, and all else in acme/other.
func newAccess() *Access {
	access := NewAccess(Repository{"acme/app"}, config.Host{}, answering(func(body string) string {
		if strings.Contains(body, `"PR_1"`) {
			return `{"data": {"node": {"repository": {"nameWithOwner": "Acme/App"}}}}`
		}
		return `{"data": {"node": {"repository": {"nameWithOwner": "acme/other"}}}}`
	}))
	access.id, access.token = "R_1", "made-up"
	return access
}

func TestOnlyReadingThisRepositoryIsFree(t *testing.T) {
	for _, c := range [][3]string{
		{"GET github.com/Acme/App.git/info/refs?service=git-upload-pack", "", reads},
		{"POST github.com/acme/app/git-upload-pack", "want", reads},
		{"POST github.com/acme/app.git/git-receive-pack", "0000", reads},
		{"POST github.com/acme/app.git/git-receive-pack", "0000PACK", "in acme/app"},
		{"POST github.com/acme/app.git/info/lfs/objects/batch", `{"operation": "download"}`, reads},
		{"POST github.com/acme/app.git/info/lfs/objects/batch", `{"operation": "upload"}`, beyond},
		{"POST github.com/acme/app2.git/git-upload-pack", "want", beyond},
		{"POST github.com/acme/app/../other/git-upload-pack", "want", beyond},
		{"GET api.github.com/repos/acme/app/contents/.github/ci.yml?ref=main", "", reads},
		{"GET api.github.com/repos/acme/app/contents/../../other/contents", "", beyond},
		{"GET api.github.com/repos/acme/app/contents/%2e%2e/%2e%2e/other", "", beyond},
		{"GET api.github.com/repos/acme/app/hooks", "", beyond},
		{"GET api.github.com/repos/acme/application", "", beyond},
		{"GET api.github.com/user/repos", "", beyond},
		{"PATCH api.github.com/repos/acme/app", "{}", beyond},
		{"POST api.github.com/repos/acme/app/pulls", `{"head": "fix", "base": "main", "title": "T\n", "HEAD": "other"}`, `open a pull request in acme/app from "fix" into "main": "T\n"`},
		{"GET example.test/", "", ""},
	} {
		if got := judge(c[0], c[1]); got != c[2] {
			t.Errorf("%s: got %q, want %q", c[0], got, c[2])
		}
	}
}

func judgeQuery(query string) string {
	body, _ := json.Marshal(map[string]any{"query": query, "variables": map[string]any{
		"o": "acme", "input": map[string]string{"repositoryId": "R_1", "headRefName": "fix", "baseRefName": "main", "title": "T"},
	}})
	return judge("POST api.github.com/graphql", string(body))
}

func TestQueriesStayInTheRepository(t *testing.T) {
	ours := func(fields string) string {
		return `query($o: String!) {repository(owner: $o, name: "app") {` + fields + `}}`
	}
	const create = "createPullRequest(input: $input) {pullRequest {url}}"
	for query, wanted := range map[string]string{
		ours("id owner {login} parent {name owner {login}} pullRequests {nodes {title author {... on User {name}}}}"): reads,
		ours("...f") + " fragment f on Repository {defaultBranchRef {name}}":                                          reads,
		"{viewer {login}}": reads,
		`{repository(owner: "acme", name: "other") {id}}`:                   beyond,
		`{viewer {repositories {nodes {name}}}}`:                            beyond,
		`{node(id: "R_2") {id}}`:                                            beyond,
		ours("tempCloneToken"):                                              beyond,
		ours("owner {repositories {nodes {name}}}"):                         beyond,
		ours("labels: parent {issues {nodes {body}}}"):                      beyond,
		ours("issues {nodes {author {... on User {issues {nodes {id}}}}}}"): beyond,
		ours("...f") + " fragment f on Repository {...f ...f}":              beyond,
		ours("id") + " mutation {deleteIssue {id}}":                         beyond,
		"mutation {" + create + "}":                                         `open a pull request in acme/app from "fix" into "main": "T"`,
		"mutation {" + create + " deleteRef {id}}":                          beyond,
		`mutation {createPullRequest(input: {repositoryId: "R_2"}) {id}}`:   beyond,
	} {
		if got := judgeQuery(query); got != wanted {
			t.Errorf("%s: got %q, want %q", query, got, wanted)
		}
	}
}

func FuzzQuery(f *testing.F) {
	f.Add(`{repository(owner: "acme", name: "app") {...f}} fragment f on R {id}`)
	f.Add(`mutation {createPullRequest(input: {repositoryId: [$o, 1e999]}) {id}}`)
	f.Fuzz(func(t *testing.T, query string) {
		if got := judgeQuery(query); got == "" || got == reads && strings.HasPrefix(query, "mutation") {
			t.Errorf("got %q", got)
		}
	})
}

func TestParse(t *testing.T) {
	for text, wanted := range map[string]string{
		"acme/app": "acme/app", " git@github.com:acme/app.js.git\n": "acme/app.js", "https://me:token@GitHub.com/acme/app/": "acme/app",
		"ssh://git@ssh.github.com:443/acme/app.git": "acme/app", "git@gitlab.com:acme/app": "", "https://github.com.test/acme/app": "", "acme/..": "", "": "",
	} {
		if got, err := Parse(text); got.Name != wanted || (err == nil) != (wanted != "") {
			t.Errorf("%q: got %q, %v", text, got.Name, err)
		}
	}
}
