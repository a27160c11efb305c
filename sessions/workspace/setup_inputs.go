package workspace

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"atelier/sessions/lazy"
)

// installsFrom matches the files that say what a package manager installs, and where to.
var installsFrom = lazy.Regexp(`(^|/)(` + strings.Join([]string{
	`[^/]*[.-]lock(b|file|ed)?(\.[^/]+)?`, `\.gitignore`, `(GNUm|[Mm])akefile`, `[Jj]ustfile`,
	`package\.json`, `npm-shrinkwrap\.json`, `pnpm-workspace\.yaml`, `\.(npmrc|yarnrc|pnpmfile)[^/]*`, `bunfig\.toml`, `deno\.jsonc?`, `patches/[^/]+`,
	`[^/]*(requirements|constraints)[^/]*\.(txt|in)`, `requirements/[^/]+`, `pyproject\.toml`, `setup\.(py|cfg)`, `Pipfile`, `uv\.toml`, `environment\.ya?ml`,
	`go\.(mod|sum|work|work\.sum)`, `Cargo\.toml`, `Gemfile`, `[^/]+\.gemspec`, `composer\.json`, `mix\.exs`, `pubspec\.yaml`, `Package\.(swift|resolved)`,
	`pom\.xml`, `[^/]+\.gradle(\.kts)?`, `[^/]+\.versions\.toml`, `(gradle|maven)[^/]*\.properties`, `[^/]+\.[cf]sproj`,
}, "|") + `)$`)

// commandWords splits a shell command, and a path in it, into what could be the names of files.
var commandWords = lazy.Regexp(`[^\s/;&|()<>'"=]+`)

// setUpInputs is a digest of a setup command and what it is given. Of the project's files it covers
// the lock files and manifests, and those that the command names, such as its script.
func (s *space) setUpInputs(run SetUp) string {
	named := commandWords().FindAllString(run.Command, -1)
	sum := sha256.New()
	fmt.Fprintf(sum, "%q %q\n", run.Command, run.Given)
	for _, name := range s.baseNames() {
		if !installsFrom().MatchString(name) && !slices.Contains(named, path.Base(name)) {
			continue
		}
		if file := s.base(name); file.Exists() {
			fmt.Fprintf(sum, "%q %d %x\n", name, file.Kind, file.Hash)
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// baseNames lists, in order, each path at which the base may have a file.
func (s *space) baseNames() []string {
	return union(slices.Values(s.p.image.Names), maps.Keys(s.Base))
}
