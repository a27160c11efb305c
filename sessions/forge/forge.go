// Package forge lets a cage use the user's GitHub token for one repository. Reading that needs no rule.
// Whatever else would use the token is a question, in words that the host works out itself.
package forge

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"atelier/sessions/agents"
	"atelier/sessions/config"
	"atelier/sessions/diagnostics"
	"atelier/sessions/egress"
	"atelier/sessions/egress/rule"
	"atelier/sessions/lazy"
)

const (
	gitHost, apiHost = "github.com", "api.github.com"
	variable         = "GH_TOKEN"
)

// Repository is the one that `atelier login github` named. A later change of remotes does not move it.
type Repository struct {
	// Name is OWNER/NAME, or "" where nobody is signed in.
	Name string `json:"name"`
}

// Bound is where a project's repository is stored. It holds no token.
func Bound(project config.Project) config.Record[Repository] {
	return config.Record[Repository](filepath.Join(project.State, "github.json"))
}

var repositoryName = lazy.Regexp(`^([\w-]+/[\w.-]+?)(\.git)?/?$`)

// Parse takes OWNER/NAME, or any URL by which git reaches a repository on GitHub.
func Parse(text string) (Repository, error) {
	name := strings.TrimSpace(text)
	if start, host := agents.OverHTTPS(name); host == gitHost {
		name = name[len(start):]
	} else if address, err := url.Parse(name); err == nil && strings.TrimPrefix(strings.ToLower(address.Hostname()), "www.") == gitHost {
		name = strings.TrimPrefix(address.Path, "/")
	}
	if found := repositoryName().FindStringSubmatch(name); found != nil && strings.Trim(filepath.Base(found[1]), ".") != "" {
		return Repository{found[1]}, nil
	}
	return Repository{}, errors.New("that is no repository on GitHub; name one, as in `atelier login github OWNER/NAME`")
}

// Token returns the user's own token: a variable, a stored secret, or what their gh has.
func Token(host config.Host) (string, error) {
	for _, name := range []string{variable, "GITHUB_TOKEN"} {
		if token, err := host.Secret(name); !errors.Is(err, config.ErrNoSecret) {
			return token, err
		}
	}
	if token, _, err := host.Output(nil, "gh", "auth", "token", "--hostname", gitHost); err == nil && strings.TrimSpace(token) != "" {
		return token, nil
	}
	return "", fmt.Errorf("there is no GitHub token on the host; run `gh auth login`, or store one with `atelier secret set %s`", variable)
}

// Access is one session's use of the token.
type Access struct {
	Repository
	transport http.RoundTripper
	host      config.Host
	// lfsLinks holds the addresses that GitHub has given for the repository's large files, with their headers.
	lfsLinks *lru.Cache[string, map[string]string]

	mu        sync.Mutex
	token, id string
}

// NewAccess asks for no token yet: most sessions never need it. transport carries the host's own requests.
func NewAccess(repository Repository, host config.Host, transport http.RoundTripper) *Access {
	links, _ := lru.New[string, map[string]string](maxLFSLinks) // only a size below one fails
	return &Access{Repository: repository, host: host, transport: transport, lfsLinks: links}
}

func (a *Access) currentToken(context.Context) (string, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.token != "" {
		return a.token, nil
	}
	token, err := Token(a.host)
	if err != nil {
		return "", err
	}
	a.token = strings.TrimSpace(token)
	diagnostics.Hide(a.token) // ask sends it without the gateway's help
	return a.token, nil
}

// Join adds the token to a session's policy, and returns the variables and git's settings for its cage.
func (a *Access) Join(policy *egress.Policy) (env []string, gitConfig []byte) {
	var secret egress.Secret
	for _, host := range []rule.Pattern{gitHost, apiHost} {
		secret = egress.NewChangingSecret(rule.Binding{Name: variable, Host: host, Header: "Authorization"}, a.currentToken)
		policy.Secrets = append(policy.Secrets, secret)
	}
	policy.Inspectors = append(policy.Inspectors, a.inspect)
	earlier := policy.Wrap
	policy.Wrap = func(q rule.Request, next http.RoundTripper) http.RoundTripper {
		if a.isLFSBatch(q) {
			return lfsWatcher{a, next}
		}
		if a.isLFSDownload(q) && q.Host != gitHost && q.Host != apiHost {
			named, _ := a.lfsLinks.Get(q.URL().String())
			return lfsDownloader{named, next}
		}
		if earlier != nil {
			return earlier(q, next)
		}
		return next
	}
	// git sends the placeholder in a header, since some agents turn credential helpers off. The helper is for other repositories.
	login := base64.StdEncoding.EncodeToString([]byte("x-access-token:" + secret.Placeholder))
	for _, path := range []string{a.Name, a.Name + ".git"} {
		gitConfig = fmt.Appendf(gitConfig, "[http \"https://%s/%s\"]\n\textraHeader = Authorization: Basic %s\n", gitHost, path, login)
	}
	return []string{"GH_NO_UPDATE_NOTIFIER=1", "GH_TELEMETRY=0"}, fmt.Appendf(gitConfig,
		"[credential \"https://%s\"]\n\thelper = \"!f() { echo username=x-access-token; echo password=%s; }; f\"\n", gitHost, secret.Placeholder)
}

func (a *Access) inspect(q rule.Request, r *http.Request) (found egress.Inspection) {
	plain := q.Scheme == rule.HTTPS && q.Port == 443 && !q.Upgrade && q.Overrides == nil
	if q.Host != gitHost && q.Host != apiHost {
		if plain && a.isLFSDownload(q) {
			return a.reading()
		}
		return found
	}
	if plain && q.Host == gitHost {
		found = a.inspectGit(q, r)
	} else if plain {
		found = a.inspectAPI(q, r)
	}
	if cmp.Or(found.ImplicitRule, found.Ask) == "" && len(r.Header["Authorization"]) > 0 {
		found.Ask = "use your GitHub token for more than reading " + a.Name
	}
	return found
}

func (a *Access) reading() egress.Inspection {
	return egress.Inspection{ImplicitRule: "read " + a.Name}
}

// below returns what follows the repository's name in a path.
func (a *Access) below(path, before string) (rest string, found bool) {
	start := before + a.Name
	if len(path) < len(start) || !strings.EqualFold(path[:len(start)], start) {
		return "", false
	}
	return path[len(start):], true
}

func (a *Access) inspectGit(q rule.Request, r *http.Request) (found egress.Inspection) {
	rest, ours := a.below(q.Path, "/")
	switch call := q.Method + " " + strings.TrimPrefix(rest, ".git") + "?" + q.Query; {
	case !ours:
	case call == "POST /git-upload-pack?", !q.Body && (call == "GET /info/refs?service=git-upload-pack" || call == "GET /info/refs?service=git-receive-pack"):
		return a.reading()
	case call == "POST /git-receive-pack?" && r.ContentLength == 4 && string(egress.PeekBody(r)) == "0000":
		return a.reading() // git tries an empty push before a large one
	case call == "POST "+lfsBatch+"?" && object(egress.PeekBody(r))["operation"] == "download":
		return a.reading()
	case call == "POST /git-receive-pack?":
		found.Ask = "in " + a.Name // after the branches, which the gateway names
	}
	return found
}
