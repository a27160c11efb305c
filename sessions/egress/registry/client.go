package registry

import (
	"strings"

	"atelier/sessions/egress/rule"
)

// clients maps the first word of a User-Agent to the ecosystem of that program.
var clients = map[string]Kind{
	"npm": NPM, "pnpm": NPM, "yarn": NPM, "bun": NPM,
	"pip": Pip, "uv": Pip, "poetry": Pip, "pipenv": Pip, "pdm": Pip,
	"cargo": Cargo, "go-http-client": Go,
	"apache-maven": Maven, "gradle": Maven, "bundler": Gem, "ruby,": Gem,
}

// Client returns the ecosystem of the package manager that seems to have sent q, or "", and
// whether q fetches from a registry at the top of its server, where the public ones are. The
// guest says what it is, so no protection may rest on this.
func Client(userAgent string, q rule.Request) (ecosystem Kind, fetches bool) {
	name, _, _ := strings.Cut(strings.ToLower(userAgent), "/")
	name, _, _ = strings.Cut(name, " ")
	guess := Registry{Kind: clients[name], Scheme: q.Scheme, Host: q.Host, Port: q.Port}
	switch guess.Kind {
	case "":
		return "", false
	case Go: // every Go program sends that User-Agent
		if !guess.Fits(q) {
			return "", false
		}
	case NPM: // a dependency on an archive's URL looks like a package's name
		if IsArchive(q.Path) && !strings.Contains(q.Path, "/-/") {
			return NPM, false
		}
	case Maven:
		guess.Prefix = "/maven2"
	case Pip:
		guess.Prefix = "/simple"
		// With a lock file, uv goes straight for the index's files.
		if strings.HasPrefix(q.Path, "/packages/") && onlyReads(q) && projectOfFile(q.Path) != "" {
			return Pip, true
		}
	}
	return guess.Kind, guess.Fits(q)
}
