package toolbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"atelier/sessions/config"
)

// findDevcontainer returns the name of a project's file, in the specification's order, or "". No link leads out of the project.
func findDevcontainer(project string) (name string, _ error) {
	root, err := os.OpenRoot(project)
	if err != nil {
		return "", err
	}
	defer root.Close()
	names := []string{".devcontainer/devcontainer.json", ".devcontainer.json"}
	if info, err := root.Stat(".devcontainer"); err == nil && info.IsDir() {
		inFolders, _ := fs.Glob(root.FS(), ".devcontainer/*/devcontainer.json") // the pattern is well formed
		names = append(names, inFolders...)
	}
	for i, name := range names {
		_, err := root.Stat(name)
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return name, errors.New("it cannot be read, or is a link that leads out of the project")
		case i == 2 && len(names) > 3:
			return ".devcontainer/*/devcontainer.json", errors.New("there are several, and none is the default")
		default:
			return name, nil
		}
	}
	return "", nil
}

// readDevcontainer returns a file's properties.
func readDevcontainer(project, name string) (map[string]any, error) {
	text, err := config.ReadText(filepath.Join(project, name))
	if err != nil {
		return nil, errors.New("it has to be an ordinary file of at most 256 KiB")
	}
	return parseDevcontainer(text)
}

// parseDevcontainer reads JSON with comments and trailing commas. It puts the properties' names in lower case.
func parseDevcontainer(text string) (map[string]any, error) {
	const maxOpen = 1000 // keeps the parser's recursion shallow
	if strings.Count(text, "[")+strings.Count(text, "{") > maxOpen {
		return nil, fmt.Errorf("it has more than %d lists and objects", maxOpen)
	}
	standard, err := hujson.Standardize([]byte(text + "\n")) // a comment may end the file
	if err != nil {
		return nil, fmt.Errorf("it is not JSON: %.100s", strings.TrimPrefix(err.Error(), "hujson: "))
	}
	var written map[string]any
	decoder := json.NewDecoder(strings.NewReader(string(standard)))
	decoder.UseNumber() // 3.10 keeps its spelling
	if err := decoder.Decode(&written); err != nil {
		return nil, errors.New("it is not a JSON object")
	}
	properties := map[string]any{}
	for _, name := range slices.Sorted(maps.Keys(written)) {
		properties[strings.ToLower(name)] = written[name]
	}
	return properties, nil
}

// listOf takes a value that may be one item or a list of them.
func listOf(value any) []any {
	if list, isList := value.([]any); isList || value == nil {
		return list
	}
	return []any{value}
}

// asksFor is false for a value that is absent, false or empty.
func asksFor(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		return len(value) > 0
	case []any:
		return len(value) > 0
	}
	return value != nil && value != false && value != ""
}
