package registry

import (
	"slices"
	"strings"

	"atelier/sessions/egress/rule"
)

// Yarn 1 fetches each package from the URL in its lock file, whatever registry it is told to use.
// Most of those URLs are at its own built-in registry or at npm's, which hold the same packages.

// HasClassicYarn reports whether Yarn 1 is among some toolchains, each NAME@VERSION.
func HasClassicYarn(toolchains []string) bool {
	return slices.ContainsFunc(toolchains, func(toolchain string) bool {
		name, major := nameAndMajor(toolchain)
		return name == "yarn" && major == "1"
	})
}

func nameAndMajor(toolchain string) (name, major string) {
	name, version, _ := strings.Cut(strings.ToLower(strings.TrimSpace(toolchain)), "@")
	major, _, _ = strings.Cut(strings.TrimPrefix(version, "v"), ".")
	return name, major
}

// WithAliases adds other names for npm's default registry, given a line each. They are never dialled.
func (s Setup) WithAliases(addresses string) Setup {
	if len(s.Registries) == 0 {
		return s
	}
	usual := s.Registries[len(s.Registries)-1] // it comes after those of the scopes
	for address := range strings.FieldsSeq(addresses) {
		alias, err := Parse(NPM, address)
		if err == nil && !slices.ContainsFunc(s.Registries, func(r Registry) bool { return r.Serves(alias.request("")) }) {
			alias.aliasOf = &usual
			s.Registries = append(slices.Clone(s.Registries), alias)
		}
	}
	return s
}

// Redirect returns where to send a program that reads from an alias, or "" for a real registry.
func (r Registry) Redirect(q rule.Request) string {
	if r.aliasOf == nil {
		return ""
	}
	return r.aliasOf.String() + strings.TrimPrefix(q.Path, r.Prefix)
}
