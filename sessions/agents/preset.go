// Package agents turns a preset into what an agent needs in its cage: the way to its models
// (access.go), at the user's own address if they have one (address.go, confirm.go) or in their
// cloud (cloud.go), a sign-in that stays on the host (login.go, signin.go), and the user's own set-up with its secrets taken out
// (setup.go, scrub.go), with its plugins (plugins.go) and MCP servers (servers.go, mcp.go).
package agents

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"

	"atelier/assets/presets"
	"atelier/sessions/config"
	"atelier/sessions/egress/rule"
	"atelier/sessions/lazy"
	"atelier/sessions/toolbox"
)

// Preset is one agent. docs/presets.md describes each key.
type Preset struct {
	Name     string   `toml:"-"`
	Summary  string   `toml:"summary"`
	Untested bool     `toml:"untested"`
	Command  []string `toml:"command"`
	// Task holds the arguments that give it a first prompt, for which {task} stands.
	Task []string `toml:"task"`
	// Resume holds the arguments that go on with the last conversation, and ResumeByChoice those that let
	// the user pick one. They replace the user's own flags for that, which ResumedBy names.
	Resume         []string `toml:"resume"`
	ResumeByChoice []string `toml:"resume_by_choice"`
	ResumedBy      []string `toml:"resumed_by"`
	// ValueFlags are those whose value is never a prompt. One that ends in ... takes several.
	ValueFlags []string          `toml:"value_flags"`
	Env        map[string]string `toml:"env"`
	Shell      Shell             `toml:"shell"`
	Install    toolbox.Install   `toml:"install"`

	Allow    []rule.Rule `toml:"allow"`
	Deny     []rule.Rule `toml:"deny"`
	Routine  []rule.Rule `toml:"routine"`
	Keys     []Key       `toml:"keys"`
	EveryKey bool        `toml:"every_key"`
	Login    *Login      `toml:"login"`

	Models []Model `toml:"models"`
	// Clouds can serve the first of Models in its vendor's place.
	Clouds []Cloud `toml:"clouds"`
	// VariablesFrom lists where the agent finds its variables, the strongest first.
	VariablesFrom []Place `toml:"variables_from"`
	// ProjectVariables lists where it finds them in a project. An address there can only stop the start.
	ProjectVariables []Place `toml:"project_variables"`
	// Unsupported are the variables that send the agent where Atelier cannot follow.
	Unsupported        []string      `toml:"unsupported"`
	UnsupportedChoices []OneOf       `toml:"unsupported_choices"`
	OtherSettings      OtherSettings `toml:"other_settings"`

	Instructions string            `toml:"instructions"`
	Copied       []string          `toml:"bring"`
	State        []string          `toml:"state"`
	MovedBy      map[string]string `toml:"moved_by"`
	Files        []File            `toml:"files"`
	// Plugins names the agent whose way of keeping plugins this one has.
	Plugins string `toml:"plugins"`
	// ServerVariables go into each MCP server's env_vars, for an agent that gives a server no others.
	ServerVariables []string `toml:"server_variables"`
	// ServerTimeout is the setting that gives an npx or uvx server time for its download.
	ServerTimeout map[string]int64 `toml:"server_timeout"`
	// Launcher is a script that the cage finds in place of the program.
	Launcher string `toml:"launcher"`
}

// Key is an API key that the agent can use. Allow applies only if the key is found.
type Key struct {
	Secret  rule.Binding `toml:"secret"`
	Also    []string     `toml:"also"`
	Headers []string     `toml:"headers"`
	Allow   []rule.Rule  `toml:"allow"`
	// A Subscription key goes only to its vendor, and a NotForVendor key only to an address of the user's.
	Subscription bool `toml:"subscription"`
	NotForVendor bool `toml:"not_for_vendor"`
	// Helpers are settings that, if set, stop this key from going to an address of the user's.
	Helpers []Helper `toml:"helpers"`
}

// Helper is a setting that names a command, from which the agent would get its key.
type Helper struct {
	Place
	Name string `toml:"name"`
	// Instead is the variable in which the user can give that key.
	Instead string `toml:"instead"`
}

// OtherSettings are those that the agent finds through variables, and that are not copied.
type OtherSettings struct {
	// Variables hold settings, or name a file or a folder of them.
	Variables []string `toml:"variables"`
	// Address is the word by which they would name a model's address.
	Address string `toml:"address"`
}

// OneOf is a setting that has one of some values.
type OneOf struct {
	Place
	Name   string   `toml:"name"`
	Values []string `toml:"values"`
}

// Login is a subscription's OAuth sign-in, which the agent's own Command performs.
type Login struct {
	Command    []string       `toml:"command"`
	Port       uint16         `toml:"port"`
	TokenURL   string         `toml:"token_url"`
	Hosts      []rule.Pattern `toml:"hosts"`
	Allow      []rule.Rule    `toml:"allow"`
	AllowWhile []rule.Rule    `toml:"allow_while"`
	// TokenPrefix begins the subscription's tokens, under whatever name the user keeps one.
	TokenPrefix string `toml:"token_prefix"`
	// ProfileURL tells which plan the account has. Profile lists the fields of its answer that are kept.
	ProfileURL string   `toml:"profile_url"`
	Profile    []string `toml:"profile"`

	endpoint rule.Rule
}

// File is a settings file: the user's own, edited, or one that is the cage's alone.
type File struct {
	Path  string   `toml:"path"`
	Keep  []string `toml:"keep"`
	Drop  []string `toml:"drop"`
	Set   string   `toml:"set"`
	Merge bool     `toml:"merge"`
	// Reset writes the file at each start, whatever the agent has made of it.
	Reset bool `toml:"reset"`
	// OfProject picks what is copied from the project's own entry in the table "projects".
	OfProject []string `toml:"of_project"`
	// Outranked are the dotted paths of the settings that the preset's command or variables outrank.
	Outranked []string `toml:"outranked"`
}

var presetName = lazy.Regexp(`^[a-z][a-z0-9_-]{0,31}$`)

// Folder holds the user's own presets. One with a built-in's name replaces it.
func Folder(dirs config.Dirs) string { return filepath.Join(dirs.Config, "agents") }

// Names lists the presets.
func Names(dirs config.Dirs) []string {
	builtIn, _ := fs.Glob(presets.Agents, "agents/*.toml")
	own, _ := fs.Glob(os.DirFS(Folder(dirs)), "*.toml")
	names := map[string]bool{}
	for _, file := range slices.Concat(builtIn, own) {
		if name := strings.TrimSuffix(path.Base(file), ".toml"); presetName().MatchString(name) {
			names[name] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// Exists reports whether a command's first word names a preset.
func Exists(dirs config.Dirs, name string) bool {
	return presetName().MatchString(name) && slices.Contains(Names(dirs), name)
}

// CopyPreset gives other folders the user's own preset of that name, if they have one.
func CopyPreset(from, to config.Dirs, name string) error {
	text, err := config.ReadText(filepath.Join(Folder(from), name+".toml"))
	if err != nil || text == "" {
		return err
	}
	if err := os.MkdirAll(Folder(to), 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(Folder(to), name+".toml"), []byte(text), 0o600)
}

// Load reads a preset.
func Load(dirs config.Dirs, name string) (*Preset, error) {
	name = strings.ToLower(name)
	if !slices.Contains(Names(dirs), name) {
		return nil, fmt.Errorf("there is no agent %.40q: the presets are %s, and your own go in %s", name, strings.Join(Names(dirs), ", "), Folder(dirs))
	}
	file := filepath.Join(Folder(dirs), name+".toml")
	text, err := config.ReadText(file)
	if err != nil {
		return nil, err
	}
	if text == "" {
		content, _ := presets.Agents.ReadFile("agents/" + name + ".toml")
		text = string(content)
	}
	preset := &Preset{Name: name, Summary: name}
	err = toml.NewDecoder(strings.NewReader(text)).DisallowUnknownFields().Decode(preset)
	if mistake, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := mistake.Position()
		return nil, fmt.Errorf("%s:%d: %s: %s", file, line, strings.Join(mistake.Key(), "."), strings.TrimPrefix(mistake.Error(), "toml: "))
	}
	if err == nil {
		err = preset.check()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return preset, nil
}

// builtInLogins are those of the built-in presets, even where the user has replaced a preset.
var builtInLogins = sync.OnceValue(func() (logins []*Login) {
	files, _ := fs.Glob(presets.Agents, "agents/*.toml")
	for _, file := range files {
		var preset struct {
			Login *Login `toml:"login"`
		}
		content, _ := presets.Agents.ReadFile(file)
		_ = toml.Unmarshal(content, &preset) // a test loads each
		logins = append(logins, preset.Login)
	}
	return logins
})

func (p *Preset) check() (err error) {
	switch {
	case len(p.Command) == 0:
		return errors.New(`it needs a command, such as command = ["my-agent"]`)
	case p.Install.Installs() && p.Install.Version == "":
		return errors.New("[install] needs a version")
	case slices.ContainsFunc(p.Keys, func(key Key) bool { return key.Secret.Name == "" }):
		return errors.New(`each of [[keys]] needs secret = "NAME@HOST"`)
	case !slices.Contains([]string{"", "claude", "codex", "gemini", "opencode"}, p.Plugins):
		return errors.New("plugins is one of claude, codex, gemini and opencode")
	case len(p.Clouds) > 0 && len(p.Models) == 0:
		return errors.New("[[clouds]] needs one of [[models]], whose vendor it replaces")
	}
	for i := range p.Clouds {
		if err := p.Clouds[i].check(); err != nil {
			return err
		}
	}
	for i := range p.Models {
		if err := p.Models[i].check(); err != nil {
			return err
		}
	}
	inHome := slices.Concat(p.Copied, p.State)
	if p.Instructions != "" {
		inHome = append(inHome, p.Instructions)
	}
	for _, file := range p.Files {
		inHome = append(inHome, strings.TrimPrefix(file.Path, "/etc/"))
		if _, known := formats[path.Ext(file.Path)]; !known || file.Merge && path.Ext(file.Path) != ".json" {
			return fmt.Errorf("[[files]] takes JSON, TOML and YAML, and merges only JSON: %q", file.Path)
		}
	}
	for _, name := range inHome {
		if !fs.ValidPath(name) || name == "." || name[0] == '~' {
			return fmt.Errorf("%q is not a path inside the home; write it like .config/my-agent", name)
		}
	}
	if login := p.Login; login != nil {
		address, _ := url.Parse(login.TokenURL)
		login.endpoint, err = rule.Parse(login.TokenURL)
		if err != nil || address == nil || address.Scheme != "https" || len(login.Command) == 0 {
			return errors.New("[login] needs a command, and a token_url that begins with https://")
		}
		if profile, err := rule.Parse(login.ProfileURL); login.ProfileURL != "" && (err != nil || profile.Scheme != rule.HTTPS || !slices.Contains(login.Hosts, profile.Host)) {
			return errors.New("[login] needs a profile_url that begins with https://, at one of its hosts")
		}
	}
	return nil
}

// CommandLine puts the user's arguments after the preset's, less the flags that they give too.
func (p *Preset) CommandLine(arguments []string) []string {
	flag := func(word string) string {
		name, _, _ := strings.Cut(word, "=")
		return name
	}
	own := slices.DeleteFunc(slices.Clone(p.Command), func(word string) bool {
		return strings.HasPrefix(word, "--") && slices.ContainsFunc(arguments, func(given string) bool { return flag(given) == flag(word) })
	})
	return append(own, arguments...)
}
