package registry

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"atelier/sessions/config"
)

type uvIndex struct {
	Name, URL, Format string
	Default, Explicit bool
	Ignored           []int `toml:"ignore-error-codes"`
}

// uvFile is a uv.toml, or the [tool.uv] of a pyproject.toml.
type uvFile struct {
	Index    []uvIndex
	IndexURL string   `toml:"index-url"`
	Extra    []string `toml:"extra-index-url"`
	Strategy string   `toml:"index-strategy"`
	Pip      *uvFile
	Sources  map[string]any
}

// uvSettings is where the user's uv looks. No command of uv's prints it.
type uvSettings struct {
	// first holds the indexes that are tried in order, and fallback the one after them.
	first    []uvIndex
	fallback string
	// explicit holds those that serve only the packages which a project pins to them.
	explicit []string
	// named holds those of any sort that have a name.
	named []uvIndex
	// mixes says that the strategy takes a package from any index, not only the first that has it.
	strategy string
	mixes    bool
}

func (d *discovery) uvIndexes() (settings uvSettings, err error) {
	ofVariables := uvFile{Strategy: d.Host.Getenv("UV_INDEX_STRATEGY")}
	fallback := indexInVariable(cmp.Or(d.Host.Getenv("UV_DEFAULT_INDEX"), d.Host.Getenv("UV_INDEX_URL")))
	fallback.Default = true
	ofVariables.Index = []uvIndex{fallback}
	for _, address := range strings.Fields(d.Host.Getenv("UV_INDEX") + " " + d.Host.Getenv("UV_EXTRA_INDEX_URL")) {
		ofVariables.Index = append(ofVariables.Index, indexInVariable(address))
	}
	settings.add(ofVariables)
	for _, path := range d.uvFiles() {
		var file uvFile
		if err := d.readUsers(path, config.DecodeTOML, &file); err != nil {
			return settings, err
		}
		settings.add(file)
	}
	settings.mixes = slices.Contains([]string{"unsafe-first-match", "unsafe-any-match", "unsafe-best-match"}, settings.strategy)
	return settings, nil
}

// checkProjectsIndex is checkProjectsDefault for uv. Poetry and Pipenv keep to a project's sources
// whatever the variables say.
func (d *discovery) checkProjectsIndex(builtIn string) error {
	var own uvFile
	var project pyproject
	if err := d.readInProject("uv.toml", config.DecodeTOML, &own); err != nil {
		return err
	}
	if err := d.readInProject("pyproject.toml", config.DecodeTOML, &project); err != nil {
		return err
	}
	var settings uvSettings
	settings.add(own)
	settings.add(project.Tool.UV)
	return checkProjectsDefault(Pip, settings.fallback, builtIn, "UV_DEFAULT_INDEX")
}

// uvFiles lists the user's files, the one that counts most first.
func (d *discovery) uvFiles() []string {
	if named := d.Host.Getenv("UV_CONFIG_FILE"); named != "" {
		return []string{named}
	}
	folders := slices.Concat([]string{xdgConfig(d.Host)}, filepath.SplitList(cmp.Or(d.Host.Getenv("XDG_CONFIG_DIRS"), "/etc/xdg")), []string{"/etc", d.Host.Getenv("PROGRAMDATA")})
	var paths []string
	for _, folder := range folders {
		paths = append(paths, filepath.Join(folder, "uv", "uv.toml"))
	}
	return paths
}

// add takes in settings that count for less than those before.
func (s *uvSettings) add(file uvFile) {
	for _, index := range file.Index {
		if index.Name != "" && !slices.ContainsFunc(s.named, func(earlier uvIndex) bool { return earlier.Name == index.Name }) {
			s.named = append(s.named, index)
		}
		switch {
		case index.Format == "flat": // a list of files, which has no page for each package
		case index.Default:
			s.fallback = cmp.Or(s.fallback, index.URL)
		case index.Explicit:
			s.explicit = append(s.explicit, index.URL)
		default:
			s.first = append(s.first, index)
		}
	}
	for _, address := range file.Extra {
		s.first = append(s.first, uvIndex{URL: address})
	}
	s.fallback = cmp.Or(s.fallback, file.IndexURL)
	s.strategy = cmp.Or(s.strategy, file.Strategy)
	if file.Pip != nil {
		s.add(*file.Pip)
	}
}

// indexInVariable reads [NAME=]URL.
func indexInVariable(index string) uvIndex {
	if name, address, named := strings.Cut(index, "="); named && !strings.Contains(name, "/") {
		return uvIndex{Name: name, URL: address}
	}
	return uvIndex{URL: index}
}
