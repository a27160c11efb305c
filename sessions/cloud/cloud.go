// Package cloud knows the providers that serve models under a user's cloud account: where their
// models are, which requests are calls to one, and how the host gets and adds the credential.
//
// Each provider has a file. credentials.go keeps credentials fresh, and library.go asks the
// providers' own libraries for them.
package cloud

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"

	"atelier/sessions/config"
	"atelier/sessions/egress/rule"
)

// Provider is one cloud.
type Provider struct {
	// Name is what people call it, and Credentials what the host signs with.
	Name, Credentials string
	// Variables are patterns for the variables that say where the credentials are.
	Variables []string
	// Endpoints checks a Target, and returns where its models are. The first endpoint takes the prompts.
	Endpoints func(Target) ([]Endpoint, error)
	// DefaultRegion counts where the user's variables name none. It is nil for a cloud that has no such default.
	DefaultRegion func(config.Host) (string, error)

	// signIn says what gives the user new credentials.
	signIn string
	// fileVariables name the files and folders that the credentials come from, and homeFiles are their usual places.
	fileVariables, homeFiles []string
	fetch                    func(context.Context, config.Host) (credentials, error)
	sign                     func(r *http.Request, body []byte, region string, c credentials) error
}

// Named returns the provider that a preset calls so, or nil.
func Named(name string) *Provider {
	switch name {
	case "bedrock":
		return bedrock()
	case "vertex":
		return vertex()
	case "foundry":
		return foundry()
	}
	return nil
}

// Target is where the user wants their models to run.
type Target struct {
	// Project is Google's project, or Azure's resource.
	Region, Project string
	// URL is the user's own base URL, or nil for the provider's.
	URL *rule.Request
	// Version begins the path at the provider's own host, as in /v1.
	Version string
}

// base returns the user's base URL, or else the one given.
func (t Target) base(host, path string) rule.Request {
	if t.URL != nil {
		return *t.URL
	}
	return rule.Request{Scheme: rule.HTTPS, Host: host, Port: rule.HTTPS.DefaultPort(), Path: path}
}

// Endpoint is a base URL, and the calls to models below it.
type Endpoint struct {
	Base rule.Request
	// Allow covers the calls and more, since a rule cannot spell the names of a cloud's models.
	Allow rule.Rule

	method string
	// calls matches the path and the query, as they are sent.
	calls *regexp.Regexp
}

// newEndpoint takes a folder below base, and an expression for what may follow it.
func newEndpoint(base rule.Request, method, folder, calls string) (Endpoint, error) {
	allow, err := rule.Parse(method + " " + strings.TrimPrefix(base.URL().String(), "https://") + folder)
	if err != nil {
		return Endpoint{}, err
	}
	pattern, err := regexp.Compile("^" + regexp.QuoteMeta(base.Path+folder) + calls + "$")
	return Endpoint{base, allow, method, pattern}, err
}

// IsCall reports whether a request may get the credential.
func (e Endpoint) IsCall(q rule.Request) bool {
	target := strings.TrimSuffix(q.Path+"?"+q.Query, "?")
	return q.Scheme == e.Base.Scheme && q.Method == e.method && !q.Upgrade && e.Allow.Allows(q) && e.calls.MatchString(target)
}

// checkFiles refuses a file of the project's. It could choose the account, and name a command for the host to run.
func (p *Provider) checkFiles(host config.Host) error {
	for _, name := range p.fileVariables {
		if file := host.Getenv(name); file != "" && host.InProject(file) {
			return fmt.Errorf("%s is a relative path or leads into this project, and a project may not choose your account at %s; "+
				"keep that file elsewhere, and give its whole path", name, p.Name)
		}
	}
	for _, name := range p.homeFiles {
		file := inHome(host, name)
		if _, err := os.Stat(file); err == nil && host.InProject(file) {
			return fmt.Errorf("~/%s lies inside this project, and a project may not choose your account at %s; keep that file elsewhere", name, p.Name)
		}
	}
	return nil
}
