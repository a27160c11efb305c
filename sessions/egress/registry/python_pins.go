package registry

import (
	"maps"
	"slices"
	"strings"

	"atelier/sessions/config"
)

// A Python project can pin a package to an index, for uv, Poetry or Pipenv. Each tool obeys only
// its own pins, and pip none.

type namedIndex struct{ Name, URL string }

type pyproject struct {
	Tool struct {
		UV     uvFile
		Poetry struct {
			Source       []namedIndex
			Dependencies map[string]any
			Development  map[string]any `toml:"dev-dependencies"`
			Group        map[string]struct{ Dependencies map[string]any }
		}
	}
}

type pipfile struct {
	Source      []namedIndex
	Packages    map[string]any
	Development map[string]any `toml:"dev-packages"`
}

func (d *discovery) addProjectsPins() error {
	var project pyproject
	var pipenv pipfile
	if err := d.readInProject("pyproject.toml", config.DecodeTOML, &project); err != nil {
		return err
	}
	if err := d.readInProject("Pipfile", config.DecodeTOML, &pipenv); err != nil {
		return err
	}
	var ofUv []namedIndex
	for _, index := range project.Tool.UV.Index {
		ofUv = append(ofUv, namedIndex{index.Name, index.URL})
	}
	d.addPins(ofUv, "index", project.Tool.UV.Sources)
	poetry := project.Tool.Poetry
	d.addPins(poetry.Source, "source", poetry.Dependencies, poetry.Development)
	for _, group := range poetry.Group {
		d.addPins(poetry.Source, "source", group.Dependencies)
	}
	d.addPins(pipenv.Source, "index", pipenv.Packages, pipenv.Development)
	return nil
}

// addPins maps each package whose entry names one of the indexes under key.
func (d *discovery) addPins(indexes []namedIndex, key string, tables ...map[string]any) {
	for _, table := range tables {
		for _, name := range slices.Sorted(maps.Keys(table)) {
			wanted := pinnedIndex(table[name], key)
			at := slices.IndexFunc(indexes, func(index namedIndex) bool { return index.Name == wanted })
			// That name is these tools' own for the public index, which the user's mirror replaces.
			if at >= 0 && wanted != "" && !strings.EqualFold(wanted, "pypi") {
				d.Mappings = append(d.Mappings, newMapping(Pip, projectName(name), indexes[at].URL, "the project's files"))
			}
		}
	}
}

// pinnedIndex is "" unless the entry always takes the package from one index.
func pinnedIndex(entry any, key string) string {
	if list, isList := entry.([]any); isList && len(list) == 1 {
		entry = list[0]
	}
	table, _ := entry.(map[string]any)
	index, _ := table[key].(string)
	if table["marker"] != nil || table["extra"] != nil || table["group"] != nil {
		return "" // elsewhere uv takes it from the usual indexes
	}
	return index
}
