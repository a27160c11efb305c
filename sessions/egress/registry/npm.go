package registry

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"atelier/sessions/lazy"
)

// npmSettings has the keys of an npmrc file: "registry", "@SCOPE:registry" for each scope, and logins.
type npmSettings = map[string]string

// The files that point a cage's tools. A variable cannot name a scope, because shells drop one
// whose name has such characters.
const (
	cageNpmrc = "/etc/atelier.npmrc"
	// Yarn reads the settings of every folder above it.
	cageYarnrc, cageClassicYarnrc = "/.yarnrc.yml", "/.yarnrc"
)

var (
	scopeKey = lazy.Regexp(`^(@` + word + `):registry$`)
	// variable matches ${NAME}, npm's ${NAME?}, Yarn's ${NAME:-DEFAULT} and Bun's $NAME.
	variable = lazy.Regexp(`\$\{(\w+)(?:\?|:?-([^}]*))?\}|^\$(\w+)$`)
)

func (d *discovery) npm() error {
	// The project's files are read though the user's fail, so that the Setup has every mapping.
	settings, named, userErr := d.usersNpmSettings()
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if m, isScope := scopeMapping(key, settings[key], "your settings"); isScope {
			d.Mappings = append(d.Mappings, m)
			d.Registries = append(d.Registries, m.homes()...)
		}
	}
	projects, projectErr := d.addProjectsScopes(settings)
	if err := cmp.Or(userErr, projectErr); err != nil {
		return err
	}
	address := settings["registry"]
	if address == "" {
		var err error
		if address, err = d.builtIn(NPM, "NPM_CONFIG_REGISTRY"); err != nil {
			return err
		}
	}
	conflict := checkProjectsDefault(NPM, projects, address, "NPM_CONFIG_REGISTRY")
	if conflict != nil && !named && (settings["registry"] == "" || d.mayBeNpmsBuiltIn(address)) {
		return conflict
	}
	clean, err := d.add(NPM, address)
	if err != nil {
		return err
	}
	d.addNpmLogins(settings)
	return d.pointNpmClients(clean[0] + "/")
}

// mayBeNpmsBuiltIn asks npm again without the user's files, since its list does not say where a value is from.
func (d *discovery) mayBeNpmsBuiltIn(address string) bool {
	// npm refuses one file in both places.
	absent := filepath.Join(d.Host.Home(), ".atelier-no-npmrc")
	env := []string{"npm_config_update_notifier=false", "npm_config_userconfig=" + absent + "-user", "npm_config_globalconfig=" + absent + "-global"}
	builtIn, installed, err := d.ask(env, "npm", "config", "get", "registry")
	return installed && (err != nil || sameRegistry(NPM, address, builtIn))
}

// usersNpmSettings returns what it has found so far along with an error. named says that the
// user's own npmrc or variables name the registry.
func (d *discovery) usersNpmSettings() (_ npmSettings, named bool, _ error) {
	ofVariables := npmSettings{}
	for _, pair := range d.Host.Environ() {
		name, value, _ := strings.Cut(pair, "=")
		if key, isNpms := strings.CutPrefix(strings.ToLower(name), "npm_config_"); isNpms && value != "" {
			ofVariables[key] = value
		}
	}
	settings, othersErr := d.otherManagersSettings()
	listed, installed, askErr := d.ask([]string{"npm_config_update_notifier=false"}, "npm", "config", "list", "--json")
	if installed && askErr == nil {
		askErr = mergeNpmsAnswer(listed, settings)
	}
	// npm hides a password in what it prints, so its own sources count for more.
	userconfig := cmp.Or(ofVariables["userconfig"], filepath.Join(d.Host.Home(), ".npmrc"))
	if rest, inHome := strings.CutPrefix(userconfig, "~/"); inHome {
		userconfig = filepath.Join(d.Host.Home(), rest)
	}
	ofNpmrc := npmSettings{}
	readErr := d.readUsers(userconfig, decodeNpmrc, ofNpmrc)
	maps.Copy(settings, ofNpmrc)
	for key, value := range maps.Clone(settings) {
		settings[key] = d.expand(value)
		if at, name := strings.LastIndex(key, ":"), d.unsetIn(value); name != "" && strings.HasPrefix(key, "//") && at > 0 {
			settings[key[:at+1]+unsetVariable] = name
		}
	}
	maps.Copy(settings, ofVariables)
	if settings["registry"] != "" {
		askErr = nil // no default is needed
	}
	named = ofNpmrc["registry"] != "" || ofVariables["registry"] != ""
	return settings, named, cmp.Or(othersErr, askErr, readErr)
}

func mergeNpmsAnswer(listed string, settings npmSettings) error {
	var answer map[string]any
	if err := json.Unmarshal([]byte(listed), &answer); err != nil {
		return fmt.Errorf("`npm config list --json` on the host: %w", err)
	}
	for key, value := range answer {
		if text, isText := value.(string); isText {
			settings[key] = text
		}
	}
	return nil
}

// otherManagersSettings reads the user's files for pnpm, Yarn and Bun.
func (d *discovery) otherManagersSettings() (npmSettings, error) {
	settings := npmSettings{}
	home := d.Host.Home()
	xdg := xdgConfig(d.Host)
	pnpm := []string{d.Host.Getenv("PNPM_CONFIG_HOME"), filepath.Join(xdg, "pnpm"), filepath.Join(home, "Library", "Preferences", "pnpm"), filepath.Join(d.Host.Getenv("LOCALAPPDATA"), "pnpm", "config")}
	paths := []string{filepath.Join(xdg, ".bunfig.toml"), filepath.Join(home, ".bunfig.toml"), filepath.Join(home, ".yarnrc"), filepath.Join(home, ".yarnrc.yml")}
	for _, folder := range pnpm {
		paths = append(paths, filepath.Join(folder, "rc"), filepath.Join(folder, "auth.ini"), filepath.Join(folder, "config.yaml"))
	}
	for _, path := range paths {
		if err := d.readUsers(path, npmDecoderFor(path), settings); err != nil {
			return settings, err
		}
	}
	return settings, nil
}

// addProjectsScopes maps the scopes that the project does and the user does not. A project's file
// often holds a token, and then never enters the cage. Its variables stay unexpanded.
// It returns the project's registry for all other packages, if it names one.
func (d *discovery) addProjectsScopes(users npmSettings) (string, error) {
	settings := npmSettings{}
	for _, name := range []string{"bunfig.toml", ".yarnrc", ".yarnrc.yml", "pnpm-workspace.yaml", ".npmrc"} {
		if err := d.readInProject(name, npmDecoderFor(name), settings); err != nil {
			return "", err
		}
	}
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if m, isScope := scopeMapping(key, settings[key], "the project's files"); isScope && users[key] == "" {
			d.Mappings = append(d.Mappings, m)
		}
	}
	return settings["registry"], nil
}

func scopeMapping(key, address, source string) (m Mapping, isScope bool) {
	match := scopeKey().FindStringSubmatch(key)
	if match == nil || address == "" {
		return m, false
	}
	return newMapping(NPM, match[1], address, source), true
}

func (d *discovery) expand(value string) string {
	return variable().ReplaceAllStringFunc(value, func(reference string) string {
		match := variable().FindStringSubmatch(reference)
		return cmp.Or(d.Host.Getenv(match[1]+match[3]), match[2])
	})
}

// unsetIn names a variable that a value needs and the user's shell lacks.
func (d *discovery) unsetIn(value string) string {
	for _, match := range variable().FindAllStringSubmatch(value, -1) {
		if d.expand(match[0]) == "" && !strings.ContainsAny(match[0], "?-") {
			return match[1] + match[3]
		}
	}
	return ""
}

func (d *discovery) pointNpmClients(address string) error {
	// An audit is a POST, which would be refused.
	d.Env = []string{"npm_config_audit=false", "npm_config_update_notifier=false", "npm_config_registry=" + address, "pnpm_config_userconfig=" + cageNpmrc}
	npmrc := fmt.Sprintf("registry=%q\n", address)
	yarnrc := yarnSettings{Server: address, Scopes: map[string]yarnSettings{}}
	for _, m := range d.Mappings {
		for _, home := range m.homes() {
			npmrc += fmt.Sprintf("%s:registry=%q\n", m.Name, home.String()+"/")
			yarnrc.Scopes[m.Name[1:]] = yarnSettings{Server: home.String()}
		}
	}
	forYarn, err := yaml.Marshal(yarnrc)
	d.Files[cageNpmrc] = npmrc
	d.Files[cageClassicYarnrc] = fmt.Sprintf("registry %q\n", address)
	d.Files[cageYarnrc] = string(forYarn)
	return err
}

// EnvWith returns the variables for a cage that has these toolchains, each NAME@VERSION.
func (s Setup) EnvWith(toolchains []string) []string {
	if s.Files[cageNpmrc] == "" {
		return s.Env
	}
	// Yarn 1 and Bun read no global file. Only for them does ours take the place of ~/.npmrc,
	// which a set-up may want to write.
	readsNoGlobalFile := func(toolchain string) bool {
		name, major := nameAndMajor(toolchain)
		return name == "bun" || name == "yarn" && major == "1"
	}
	if len(s.Mappings) > 0 && slices.ContainsFunc(toolchains, readsNoGlobalFile) {
		return append(slices.Clone(s.Env), "NPM_CONFIG_USERCONFIG="+cageNpmrc)
	}
	return append(slices.Clone(s.Env), "npm_config_globalconfig="+cageNpmrc)
}
