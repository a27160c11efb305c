package registry

import (
	"cmp"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"
	"gopkg.in/ini.v1"

	"atelier/sessions/config"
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
	// Registries has the logins for each URL. Token and Ident are the login for Server.
	Registries map[string]yarnSettings `yaml:"npmRegistries,omitempty"`
	Token      string                  `yaml:"npmAuthToken,omitempty"`
	Ident      string                  `yaml:"npmAuthIdent,omitempty"`
}

func (s yarnSettings) setLogin(into any, address string) {
	setLogin(into, address, s.Token, cmp.Or(fromBase64(s.Ident), s.Ident))
}

func decodeYarnrc(content []byte, into any) error {
	var file yarnSettings
	err := yaml.Unmarshal(content, &file)
	setRegistry(into, "", file.Server)
	file.setLogin(into, file.Server)
	for address, settings := range file.Registries {
		settings.setLogin(into, address)
	}
	for scope, settings := range file.Scopes {
		setRegistry(into, scope, settings.Server)
		settings.setLogin(into, settings.Server)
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

var wholeVariable = lazy.Regexp(`^\$(\w+)$`)

func decodeBunfig(content []byte, into any) error {
	var file struct {
		Install struct {
			Registry any
			Scopes   map[string]any
		}
	}
	err := config.DecodeTOML(content, &file)
	// A registry is a URL, or a table with one and its login.
	set := func(scope string, value any) {
		table, isTable := value.(map[string]any)
		if !isTable {
			table = map[string]any{"url": value}
		}
		field := func(name string) string {
			text, _ := table[name].(string)
			return text
		}
		setRegistry(into, scope, field("url"))
		// The password may be a $NAME, which needs braces once it is joined to the name.
		password := wholeVariable().ReplaceAllString(field("password"), "$${$1}")
		setLogin(into, field("url"), field("token"), strings.TrimSuffix(field("username")+":"+password, ":"))
	}
	set("", file.Install.Registry)
	for scope, value := range file.Install.Scopes {
		set(scope, value)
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
