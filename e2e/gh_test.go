//go:build linux

package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"atelier/sessions/event"
)

const largeFile = "a large file\n"

// serveReadings is a mock of GitHub with one pull request, one issue and one file in LFS. Like GitHub,
// it fails a query about classic projects.
func serveReadings(w http.ResponseWriter, r *http.Request) {
	if r.Host == "github-cloud.githubusercontent.com" {
		_, _ = io.WriteString(w, largeFile)
		return
	}
	if r.Header.Get("Authorization") == "" {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	var request struct {
		Query     string
		Variables struct{ ID string }
		Objects   []object
	}
	_ = json.NewDecoder(r.Body).Decode(&request)
	answer := object{"data": answerQuery(request.Query, request.Variables.ID)}
	switch {
	case r.Host == "github.com":
		for _, file := range request.Objects {
			file["actions"] = object{"download": object{"href": fmt.Sprint("https://github-cloud.githubusercontent.com/alambic/media/1/", file["oid"], "?X-Amz-Credential=a%2Fb&token=1")}}
		}
		answer = object{"objects": request.Objects}
	case strings.HasPrefix(r.URL.Path, "/search/"):
		answer = object{"total_count": 1, "items": []object{{"number": 3, "title": "Found", "path": "Found", "repository_url": "/repos/acme/app", "commit": object{"message": "Found"}}}}
	case strings.Contains(request.Query, "projectCards"):
		answer = object{"errors": []object{{"message": "Projects (classic) is being deprecated"}}}
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, encoded(answer))
}

func answerQuery(query, id string) object {
	one := func(node object) object {
		return object{"nodes": []object{node}, "edges": []object{{"node": node}}, "totalCount": 1}
	}
	pull := object{"id": "PR_1", "number": 7, "title": "Mend", "state": "OPEN", "headRefName": "fix"}
	issue := object{"__typename": "Issue", "id": "I_1", "number": 3, "title": "Crash", "state": "OPEN"}
	switch has := func(text string) bool { return strings.Contains(query, text) }; {
	case has("RepositoryOfNode") && (id == "PR_1" || id == "I_1"):
		return object{"node": object{"repository": object{"nameWithOwner": "acme/app"}}}
	case has("SearchType_enumValues"):
		return object{"SearchType": object{"enumValues": []object{{"name": "ISSUE_ADVANCED"}}}}
	case has("PullRequestStatusChecks"):
		contexts := one(object{"__typename": "CheckRun", "name": "build", "status": "COMPLETED", "conclusion": "SUCCESS"})
		return object{"node": object{"statusCheckRollup": one(object{"commit": object{"statusCheckRollup": object{"contexts": contexts}}})}}
	case has("PullRequestStatus"):
		return object{"viewerCreated": one(pull)}
	case has("PullRequestByNumber"):
		return object{"repository": object{"pullRequest": pull}}
	case has("PullRequestSearch"):
		return object{"search": one(pull)}
	case has("IssueByNumber"):
		return object{"repository": object{"hasIssuesEnabled": true, "issue": issue}}
	case has("IssueSearch"):
		return object{"repository": object{"hasIssuesEnabled": true}, "search": one(issue)}
	}
	return object{}
}

func lendRepository(t *testing.T) (_ *project, flags []string) {
	p, _ := withAgent(t, "GH_TOKEN")
	p.onHost("git remote add origin git@github.com:acme/app.git")
	p.must("login", "github")
	return p, p.serve(serveReadings).as("github.com", "api.github.com", "github-cloud.githubusercontent.com")
}

// readsWith runs the commands of a gh that only read. Nobody is attached, so a question would be a refusal.
func (p *project) readsWith(gh string, flags []string) {
	p.Helper()
	p.Log(p.sh(gh + " --version"))
	for command, wanted := range map[string]string{
		"pr view 7": "Mend", "pr checks 7": "build\tpass", "pr status": "Mend", "pr list --search 'fix crash' --author @me": "Mend",
		"issue view 3": "Crash", "issue view 3 --json title,projectItems": "Crash", "issue list --search crash --label 'a b'": "Crash",
		"search issues crash --repo acme/app": "Found", "search code 'func main' --repo acme/app --json path": "Found",
		"search commits fix --repo acme/app": "Found",
	} {
		p.contains(p.sh(gh+" "+command, flags...), wanted)
	}
	p.equal(needingAttention(p.events()), "")
	for _, command := range []string{"search issues crash", "issue view 3 --repo acme/other", `api graphql -f id=PR_2 -f 'query=query($id: ID!) {node(id: $id) {id}}'`} {
		refused := p.eventsOf(event.Egress, func() { p.equal(p.trySh(gh+" "+command, flags...).code, 1) })
		p.contains(needingAttention(refused), "api.github.com")
	}
}

func TestLongTheToolboxsGhReads(t *testing.T) {
	inLongRun(t)
	p, flags := lendRepository(t)
	p.readsWith("gh", flags)
}

func TestLongACurrentGhReads(t *testing.T) {
	inLongRun(t)
	gh := os.Getenv("ATELIER_TEST_GH")
	if gh == "" {
		t.Skip("set ATELIER_TEST_GH to the path of a current gh, such as conda-forge's")
	}
	p, flags := lendRepository(t)
	p.onHost(fmt.Sprintf("cp %q current-gh", gh))
	p.readsWith("./current-gh", flags)
}

func TestLongLFSDownload(t *testing.T) {
	inLongRun(t)
	p, flags := lendRepository(t)
	p.write("pointer", fmt.Sprintf("version https://git-lfs.github.com/spec/v1\noid sha256:%x\nsize %d\n", sha256.Sum256([]byte(largeFile)), len(largeFile)))
	const commit = "cp pointer large.bin; git add large.bin; echo '*.bin filter=lfs' >.gitattributes; git add .gitattributes; git commit -qm Large"
	p.contains(p.sh(commit+"; git lfs install >/dev/null; git lfs pull && cat large.bin", flags...), strings.TrimSpace(largeFile))
	p.equal(needingAttention(p.events()), "")
	p.contains(p.sh("curl -s https://github-cloud.githubusercontent.com/alambic/media/2/other", flags...), "Atelier refused")
}
