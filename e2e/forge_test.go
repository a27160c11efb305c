//go:build linux

package e2e

import (
	"context"
	"encoding/base64"
	"io"
	"net/http"
	"net/http/cgi"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"atelier/sessions/control"
)

// serveForge is a mock of GitHub with real git behind it. It serves nobody without the real token.
func (p *project) serveForge(repositories string, pulls *atomic.Int32) *mock {
	git, err := exec.LookPath("git")
	p.check(err)
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + repositories, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=user"}}
	repository := object{"id": "R_1", "name": "app", "owner": object{"login": "acme"}, "defaultBranchRef": object{"name": "main"}, "viewerPermission": "WRITE"}
	return p.serve(func(w http.ResponseWriter, r *http.Request) {
		_, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		if token != realKey && token != base64.StdEncoding.EncodeToString([]byte("x-access-token:"+realKey)) {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		if r.Host != "api.github.com" {
			backend.ServeHTTP(w, r)
			return
		}
		body, _ := io.ReadAll(r.Body)
		var data object
		switch query := string(body); {
		case r.URL.Path == "/repos/acme/app":
			_, _ = io.WriteString(w, `{"node_id": "R_1"}`)
			return
		case strings.Contains(query, "createPullRequest"):
			pulls.Add(1)
			data = object{"createPullRequest": object{"pullRequest": object{"id": "P_1", "url": "https://github.com/acme/app/pull/7"}}}
		case strings.Contains(query, "pullRequests("):
			data = object{"repository": object{"pullRequests": object{"nodes": []any{}}}}
		case strings.Contains(query, "RepositoryInfo"):
			data = object{"repository": repository}
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, encoded(object{"data": data}))
	})
}

// answering runs do while somebody is attached who gives one answer to each question. It returns what they were asked.
func (p *project) answering(release bool, do func()) string {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var asked []string
	attached, left, client := make(chan struct{}), make(chan struct{}), p.client()
	go func() {
		defer close(left)
		first := true
		_ = control.Follow(ctx, client, control.WatchRequest{Name: "test", Decides: true}, func(update control.Update) {
			if first {
				close(attached)
			}
			first = false
			state := update.State.Egress
			for _, question := range state.Questions {
				if _, err := control.Answer.Call(context.Background(), client, control.AnswerRequest{ID: question.ID, Decision: onceOrNo(release)}); err == nil {
					asked = append(asked, question.Attempt.Args)
				}
			}
		})
	}()
	<-attached
	do()
	cancel()
	<-left
	return strings.Join(asked, "\n")
}

func TestPushAndPullRequest(t *testing.T) {
	p, _ := withAgent(t, "GH_TOKEN")
	repositories := filepath.Join(p.userHome(), "forge")
	p.onHost("git clone -q --bare . ~/forge/acme/app.git; git clone -q --bare . ~/forge/acme/other.git; git remote add origin git@github.com:acme/app.git")
	var pulls atomic.Int32
	network := p.serveForge(repositories, &pulls).as("github.com", "api.github.com", "forge.test")
	branches := func() string {
		return p.onHost("git -C ~/forge/acme/app.git branch --format '%(refname:short)' | xargs")
	}

	p.contains(p.trySh("git fetch", network...).stderr, "Atelier refused GET https://github.com")
	p.contains(p.try("login", "github").stderr, "can read acme/app")
	p.equal(p.sh("git fetch -q && git switch -qc fix && git commit -q --allow-empty -m Fix && git log -1 --format='%an %G?'", network...), "Test User N")

	// A rule for the whole host hands out no more of the token.
	broad := append([]string{"--allow", "github.com", "--allow", "api.github.com"}, network...)
	p.contains(p.trySh("git ls-remote git@github.com:acme/other.git", broad...).stderr, "for more than reading acme/app")
	p.contains(p.trySh("gh api -X DELETE repos/acme/app", broad...).stdout, "for more than reading acme/app")
	p.equal(p.answering(false, func() { p.equal(p.trySh("git push origin fix", broad...).code, 1) }), "push fix in acme/app")
	p.equal(branches(), "main")

	p.equal(p.answering(true, func() { p.sh("git -c credential.helper= push -u origin fix", network...) }), "push fix in acme/app")
	p.equal(branches(), "fix main")
	asked := p.answering(true, func() { p.contains(p.sh("gh pr create --title Mend --body Mended", network...), "/pull/7") })
	p.equal(asked, `open a pull request in acme/app from "fix" into "main": "Mend"`)
	p.equal(pulls.Load(), int32(1))

	// Any other forge is reached with a secret and a rule.
	elsewhere := append([]string{"--secret", "GH_TOKEN@forge.test", "--allow", "forge.test"}, network...)
	const push = "git push https://x-access-token:$GH_TOKEN@forge.test/acme/app.git HEAD:refs/heads/more"
	p.equal(p.trySh(push, elsewhere...).code != 0, true)
	p.equal(branches(), "fix main")
	p.equal(p.answering(true, func() { p.sh(push, elsewhere...) }), "push more")
	p.equal(branches(), "fix main more")
	p.guestHoldsNoSecret()

	p.must("login", "--remove", "github")
	p.equal(p.sh("echo ${GH_TOKEN-none}"), "none")
}
