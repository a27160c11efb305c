package forge

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"atelier/sessions/egress"
)

func TestASearchStaysInTheRepository(t *testing.T) {
	const never, ifAdvanced, always = 0, 1, 2
	for text, free := range map[string]int{
		`repo:acme/app state:open review-requested:@me`:                       always,
		`( no:assignee sort:created-asc "x (y)" ) repo:Acme/App type:issue`:   always,
		`-label:"a b",c created:>=2024-01-01 größe std::vector repo:acme/app`: always,
		`( a OR b ) label:bug repo:acme/app`:                                  ifAdvanced,
		`secret`:                                                              never,
		`repo:acme/app2`:                                                      never,
		`repo:acme/app repo:acme/other`:                                       never,
		`repo:acme/app ORG:acme`:                                              never,
		`repo:acme/app,acme/other`:                                            never,
		`repo:acme/app OR secret`:                                             never,
		`(repo:acme/app or secret)`:                                           never,
		`( a ) OR ( b ) repo:acme/app`:                                        never,
		`(a)OR(b) repo:acme/app`:                                              never,
		`a ) OR ( b repo:acme/app`:                                            never,
		`NOT repo:acme/app`:                                                   never,
		`-repo:acme/app`:                                                      never,
		`- repo:acme/app`:                                                     never,
		`-( repo:acme/app )`:                                                  never,
		`-label: repo:acme/app`:                                               never,
		`-label:a, repo:acme/app`:                                             never,
		`-label:"a repo:acme/app b"`:                                          never,
		`-label:'a repo:acme/app b'`:                                          never,
		`-label:"a\" repo:acme/app "b"`:                                       never,
		"repo:acme/app\u00a0OR\nsecret":                                       never,
		`repo:acme/app || secret`:                                             never,
	} {
		overGraphQL := func(kind string) string {
			quoted, _ := json.Marshal(text)
			return judgeQuery(`{search(type: ` + kind + `, query: ` + string(quoted) + `) {nodes {... on Issue {title}}}}`)
		}
		overREST := func(path string) string {
			return judge("GET api.github.com/search/"+path+"&q="+url.QueryEscape(text), "")
		}
		for i, c := range []struct {
			got  string
			free bool
		}{
			{overGraphQL("ISSUE"), free == always},
			{overGraphQL("ISSUE_ADVANCED"), free != never},
			{overGraphQL("REPOSITORY"), false},
			{overREST("issues?page=1"), free == always},
			{overREST("issues?advanced_search=true"), free != never},
			{overREST("code?advanced_search=true"), free == always},
			{overREST("repositories?page=1"), false},
			{overREST("issues?q=secret"), false},
			{overREST("issues?q[]=secret"), false},
		} {
			if (c.got == reads) != c.free {
				t.Errorf("%s, in form %d: got %q", text, i, c.got)
			}
		}
	}
}

func TestLinksOutOfAnIssueShowOnlyTheirTitles(t *testing.T) {
	for fields, wanted := range map[string]string{
		"parent {title repository {nameWithOwner}} blockedBy {nodes {title state}}":         reads,
		"projectItems {nodes {project {title} status: fieldValueByName {... on V {name}}}}": reads,
		"parent {body}":            beyond,
		"parent {title: bodyText}": beyond,
		"subIssues {nodes {body}}": beyond,
		"subIssues {nodes {repository {issues {nodes {title}}}}}":            beyond,
		`blocking {nodes {repository {owner {repository(name: "a") {id}}}}}`: beyond,
		"projectItems {nodes {project {items {nodes {id}}}}}":                beyond,
		`issueType {issues(repositoryId: "R_2") {nodes {title}}}`:            beyond,
	} {
		for _, start := range []string{`repository(owner: "acme", name: "app") {issue`, `node(id: "PR_1") {... on PullRequest`} {
			if got := judgeQuery("{" + start + " {" + fields + "}}}"); got != wanted {
				t.Errorf("%s %s: got %q, want %q", start, fields, got, wanted)
			}
		}
	}
	for _, query := range []string{`{node(id: "PR_2") {id}}`, `{node(id: "PR_1") {id} other: node(id: "PR_2") {id}}`, `{nodes(ids: ["PR_1"]) {id}}`} {
		if got := judgeQuery(query); got != beyond {
			t.Errorf("%s: got %q", query, got)
		}
	}
}

func TestClassicProjectsAreLeftOutOfAQuery(t *testing.T) {
	const query = `query Q($n: Int = 1) {repository(owner: "acme", name: "app") {issue(number: $n) {...f ... on Issue {projectCards {totalCount} title}}}}
		fragment f on Issue {projectCards(first: 100) {nodes {project {name}}} labels(query: "a\"b") {totalCount}}`
	q, r := request("POST api.github.com/graphql", `{"variables": {"n": 123456789}, "query": `+strconv.Quote(query)+`}`)
	found := newAccess().inspect(q, r)
	sent, _ := io.ReadAll(r.Body)
	text, _ := object(sent)["query"].(string)
	const wanted = `query Q ($n: Int = 1) { repository(owner: "acme", name: "app") { issue(number: $n) { ... f ... on Issue { title } } } } ` +
		`fragment f on Issue { labels(query: "a\"b") { totalCount } }`
	if found.ImplicitRule != reads || strings.Join(strings.Fields(text), " ") != wanted || !strings.Contains(string(sent), "123456789") || r.ContentLength != int64(len(sent)) {
		t.Errorf("%v: sent %s", found, sent)
	}
}

func TestOnlyTheLFSLinksThatGitHubGaveAreFree(t *testing.T) {
	access := newAccess()
	var policy egress.Policy
	access.Join(&policy)
	for repository, file := range map[string]string{"app": "ours", "other": "theirs"} {
		answer := `{"objects": [{"actions": {"download": {"href": "https://files.test/` + file + `?sig=a%2Fb\u0026n=1"}, "upload": {"href": "https://files.test/up"}}}]}` + "\n"
		q, r := request("POST github.com/acme/"+repository+".git/info/lfs/objects/batch", "{}")
		response, err := policy.Wrap(q, answering(func(string) string { return answer })).RoundTrip(r)
		if err != nil {
			t.Fatal(err)
		}
		if passed, _ := io.ReadAll(response.Body); string(passed) != answer {
			t.Errorf("the cage got %q", passed)
		}
		response.Body.Close()
	}
	for _, c := range [][3]string{
		{"GET files.test/ours?sig=a%2Fb&n=1", "", reads},
		{"GET files.test/ours?sig=a%2Fb&n=1", "data", ""},
		{"DELETE files.test/ours?sig=a%2Fb&n=1", "", ""},
		{"GET files.test/ours?sig=a%2Fb&n=1&data", "", ""},
		{"GET files.test/theirs?sig=a%2Fb&n=1", "", ""},
		{"GET files.test/up", "", ""},
	} {
		if got := access.inspect(request(c[0], c[1])).ImplicitRule; got != c[2] {
			t.Errorf("%s: got %q, want %q", c[0], got, c[2])
		}
	}
}

type headerEcho struct{ seen *http.Header }

func (e headerEcho) RoundTrip(r *http.Request) (*http.Response, error) {
	*e.seen = r.Header
	return nil, io.EOF
}

func TestAnLFSDownloadCarriesNoHeaderOfTheCages(t *testing.T) {
	access := newAccess()
	var policy egress.Policy
	access.Join(&policy)
	q, r := request("GET storage.test/file", "")
	access.lfsLinks.Add(q.URL().String(), map[string]string{"X-Named": "by GitHub"})
	r.Header = http.Header{"X-Named": {"data"}, "Authorization": {"data"}, "Range": {"bytes=5-"}}
	var seen http.Header
	_, _ = policy.Wrap(q, headerEcho{&seen}).RoundTrip(r) //nolint:bodyclose // there is no response
	if got := fmt.Sprint(seen); got != "map[Range:[bytes=5-] User-Agent:[atelier] X-Named:[by GitHub]]" {
		t.Error(got)
	}
}
