package registry

import (
	"cmp"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"
	"gopkg.in/ini.v1"

	"atelier/sessions/lazy"
)

// npmDecoderFor returns what reads a file of that name into npmSettings.
func npmDecoderFor(path string) decoder {
	switch filepath.Ext(path) {
	case ".toml":
		return decodeBunfig
	case ".yml":
		return decodeYarnrc
	case ".yaml":
		return decodePnpmSettings
	case ".yarnrc":
		return decodeClassicYarnrc
	}
	return decodeNpmrc
}

func decodeNpmrc(content []byte, into any) error {
	return iniWith(ini.LoadOptions{KeyValueDelimiters: "=", IgnoreContinuation: true})(content, into)
}

var classicYarnSetting = lazy.Regexp(`(?m)^"?((?:@[^\s":]+:)?registry)"?[ \t]+"?([^\s"]+)`)

func decodeClassicYarnrc(content []byte, into any) error {
	for _, match := range classicYarnSetting().FindAllStringSubmatch(string(content), -1) {
		into.(npmSettings)[match[1]] = match[2]
	}
	return nil
}

type yarnSettings struct {
	Server string                  `yaml:"npmRegistryServer"`
	Scopes map[string]yarnSettings `yaml:"npmScopes,omitempty"`
}

func decodeYarnrc(content []byte, into any) error {
	var file yarnSettings
	err := yaml.Unmarshal(content, &file)
	setRegistry(into, "", file.Server)
	for scope, settings := range file.Scopes {
		setRegistry(into, scope, settings.Server)
	}
	return err
}

func decodePnpmSettings(content []byte, into any) error {
	var file struct {
		Registry string
		// Registries maps "default" or a scope to a URL, or else a URL to its scopes.
		Registries map[string]yaml.Node
	}
	err := yaml.Unmarshal(content, &file)
	setRegistry(into, "", file.Registry)
	for key, value := range file.Registries {
		var declared struct{ Scopes []string }
		if value.Kind == yaml.MappingNode {
			err = cmp.Or(err, value.Decode(&declared))
		} else if key == "default" {
			setRegistry(into, "", value.Value)
		} else {
			setRegistry(into, key, value.Value)
		}
		for _, scope := range declared.Scopes {
			setRegistry(into, scope, key)
		}
	}
	return err
}

func decodeBunfig(content []byte, into any) error {
	var file struct {
		Install struct {
			Registry any
			Scopes   map[string]any
		}
	}
	err := decodeTOML(content, &file)
	// A registry is a URL, or a table with one.
	address := func(value any) string {
		if table, isTable := value.(map[string]any); isTable {
			value = table["url"]
		}
		text, _ := value.(string)
		return text
	}
	setRegistry(into, "", address(file.Install.Registry))
	for scope, value := range file.Install.Scopes {
		setRegistry(into, scope, address(value))
	}
	return err
}

// setRegistry sets the registry of a scope, given with or without its @, or with none the default.
func setRegistry(into any, scope, address string) {
	key := "registry"
	scope = strings.TrimPrefix(scope, "@")
	if scope != "" {
		key = "@" + scope + ":registry"
	}
	if address != "" {
		into.(npmSettings)[key] = address
	}
}
