package agents

import (
	"cmp"
	"path/filepath"
	"strings"

	"atelier/sessions/config"
	"atelier/sessions/lazy"
)

var (
	dotEnvLine = lazy.Regexp(`(?m)^[ \t]*(?:export[ \t]+)?(\w+)[ \t]*=[ \t]*(?:"([^"]*)"|'([^']*)'|([^#\r\n]*))`)
	// outside matches opencode's references to a variable or a file.
	outside = lazy.Regexp(`\{(env|file):([^{}]+)\}`)
)

func parseDotEnv(text []byte) map[string]any {
	variables := map[string]any{}
	for _, line := range dotEnvLine().FindAllStringSubmatch(string(text), -1) {
		variables[line[1]] = line[2] + line[3] + line[4]
	}
	return variables
}

// variable returns the first value that the agent would find for a name. One that the project may
// have written comes last.
func (u *userSettings) variable(name string) (found setting, err error) {
	places := u.VariablesFrom
	if len(places) == 0 {
		places = []Place{{}}
	}
	for _, place := range places {
		if value := strings.TrimSpace(u.host.Getenv(name)); len(place.Files) == 0 && value != "" {
			return setting{value: value, from: name + " in your shell"}, nil
		}
		tables, err := u.tables(place, name)
		if err != nil {
			return setting{}, err
		}
		for _, t := range tables {
			own := t.get(name)
			if own.isUsers() {
				return own, nil
			}
			if own.value != "" {
				found = own
			}
		}
	}
	return found, nil
}

// expand fills in {env:NAME} and {file:PATH}.
func (u *userSettings) expand(t table, own setting) (_ setting, err error) {
	own.value = outside().ReplaceAllStringFunc(own.value, func(reference string) string {
		kind, name, _ := strings.Cut(strings.Trim(reference, "{}"), ":")
		if kind == "env" {
			return strings.TrimSpace(u.host.Getenv(name))
		}
		if inHome, found := strings.CutPrefix(name, "~/"); found {
			name = filepath.Join(u.host.Home(), inHome)
		} else if !filepath.IsAbs(name) {
			name = filepath.Join(filepath.Dir(u.onHost(u.host, t.file)), name)
		}
		own.inProject = own.inProject || u.host.InProject(name)
		text, failure := config.ReadText(name)
		err = cmp.Or(err, failure)
		return strings.TrimSpace(text)
	})
	return own, err
}
