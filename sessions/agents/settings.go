package agents

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"text/template"

	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"
	"go.yaml.in/yaml/v3"

	"atelier/guest/spec"
)

type format struct {
	decode func([]byte, any) error
	encode func(any) ([]byte, error)
}

var (
	jsonFormat = format{decodeJSON, func(value any) ([]byte, error) { return json.MarshalIndent(value, "", "  ") }}
	yamlFormat = format{decodeYAML, yaml.Marshal}
	formats    = map[string]format{".json": jsonFormat, ".jsonc": jsonFormat, ".toml": {toml.Unmarshal, toml.Marshal}, ".yml": yamlFormat, ".yaml": yamlFormat}
)

// decodeJSON takes comments and trailing commas, as the agents do, and keeps numbers exact.
func decodeJSON(content []byte, value any) error {
	standard, err := hujson.Standardize(append(bytes.Clone(content), '\n'))
	if err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(standard))
	decoder.UseNumber()
	return decoder.Decode(value)
}

// TemplateData is what the templates of a preset's files can ask about.
type TemplateData struct {
	// Key is the placeholder of the first key that was found, or "".
	Key string
	// Login is nil unless somebody is signed in.
	Login *PlaceholderLogin
	// Addresses has the user's base URL for each vendor's host that it replaces.
	Addresses map[string]string
	// Cloud is the provider that the user has chosen, or "". CloudEnv has the variables that say so.
	Cloud    string
	CloudEnv map[string]string
}

func toJSON(value any) (string, error) {
	encoded, err := json.Marshal(value)
	return string(encoded), err
}

var templateFunctions = template.FuncMap{
	"json":       toJSON,
	"trimPrefix": func(prefix, text string) string { return strings.TrimPrefix(text, prefix) },
	"last":       func(n int, text string) string { return text[max(0, len(text)-n):] },
}

// decodeSettings parses a file of the user's. It returns nil for an empty one.
func decodeSettings(name string, content []byte) (value any, err error) {
	content = bytes.TrimPrefix(content, []byte("\ufeff"))
	if len(bytes.TrimSpace(content)) == 0 {
		return nil, nil
	}
	// A parser's own words may quote the file.
	if format, known := formats[path.Ext(name)]; !known || format.decode(content, &value) != nil {
		return nil, fmt.Errorf("it is not valid %s", strings.TrimPrefix(path.Ext(name), "."))
	}
	return value, nil
}

// decodeYAML refuses a second document, which would be lost.
func decodeYAML(content []byte, value any) error {
	decoder := yaml.NewDecoder(bytes.NewReader(content))
	if err := decoder.Decode(value); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	var second any
	if err := decoder.Decode(&second); second != nil || err != nil && !errors.Is(err, io.EOF) {
		return errors.New("more than one document")
	}
	return nil
}

// pick leaves the members that are to be copied, and returns the settings that it dropped. What
// Keep passes over is history, and so are the entries of other projects.
func (f File) pick(settings any, projectRoot string) (dropped []string) {
	table, _ := settings.(map[string]any)
	ofProject, _ := follow(table, []string{"projects", projectRoot}).(map[string]any)
	maps.DeleteFunc(ofProject, func(key string, _ any) bool { return !slices.Contains(f.OfProject, key) })
	for _, key := range slices.Sorted(maps.Keys(table)) {
		if slices.Contains(f.Drop, key) {
			dropped = append(dropped, key)
		}
		if slices.Contains(f.Drop, key) || f.Keep != nil && !slices.Contains(f.Keep, key) || f.OfProject != nil && key == "projects" {
			delete(table, key)
		}
	}
	if len(ofProject) > 0 && f.OfProject != nil {
		table["projects"] = map[string]any{spec.Workspace: ofProject}
	}
	return dropped
}

// serversOfProject names the MCP servers that picked settings have for this project alone.
func serversOfProject(settings any) []string {
	table, _ := settings.(map[string]any)
	servers, _ := follow(table, []string{"projects", spec.Workspace, "mcpServers"}).(map[string]any)
	return slices.Sorted(maps.Keys(servers))
}

// dropOutranked removes each general MCP server whose name is that of a project's server which was left
// out. The agent would use the general one in its place, and that may be allowed more.
func dropOutranked(settings any, ofProject []string) (dropped []string) {
	table, _ := settings.(map[string]any)
	general, _ := table["mcpServers"].(map[string]any)
	kept := serversOfProject(settings)
	for _, name := range ofProject {
		if _, exists := general[name]; exists && !slices.Contains(kept, name) {
			delete(general, name)
			dropped = append(dropped, fmt.Sprintf("mcpServers.%s (which would replace this project's)", name))
		}
	}
	return dropped
}

// render lays the preset's settings over the user's, and says which of theirs it replaced. It returns
// nil where neither has any.
func (f File) render(own any, data TemplateData) (content []byte, replaced []string, err error) {
	format := formats[path.Ext(f.Path)]
	top, _ := own.(map[string]any)
	for _, setting := range f.Outranked {
		if follow(top, strings.Split(setting, ".")) != nil {
			replaced = append(replaced, setting)
		}
	}
	set, err := fill(f.Path, f.Set, data)
	if err != nil {
		return nil, nil, err
	}
	if len(bytes.TrimSpace(set)) > 0 {
		var presets any
		if err := format.decode(set, &presets); err != nil {
			return nil, nil, err
		}
		own = overlay(own, presets, "", &replaced)
	}
	if own == nil {
		return nil, nil, nil
	}
	content, err = format.encode(own)
	return content, replaced, err
}

// fill executes a template of the preset's.
func fill(name, source string, data any) ([]byte, error) {
	parsed, err := template.New(name).Funcs(templateFunctions).Parse(source)
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	err = parsed.Execute(&text, data)
	return text.Bytes(), err
}

func overlay(base, over any, where string, replaced *[]string) any {
	lower, lowerIsTable := base.(map[string]any)
	upper, upperIsTable := over.(map[string]any)
	if !lowerIsTable || !upperIsTable {
		if base != nil && fmt.Sprint(base) != fmt.Sprint(over) {
			*replaced = append(*replaced, where)
		}
		return over
	}
	for _, key := range slices.Sorted(maps.Keys(upper)) {
		lower[key] = overlay(lower[key], upper[key], strings.TrimPrefix(where+"."+key, "."), replaced)
	}
	return lower
}
