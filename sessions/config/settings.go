package config

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"atelier/sessions/egress/rule"
	"atelier/sessions/lazy"
)

// Shared holds the keys that both a project's atelier.toml and the user's settings may have.
// A zero value means that the key is not set; whoever uses a key owns its default.
type Shared struct {
	Allow []rule.Rule `toml:"allow"`
	Deny  []rule.Rule `toml:"deny"`
	// Registries names the ecosystems whose package registries may be read.
	Registries   []string `toml:"registries" oneof:"npm go pip cargo maven gem"`
	RegistryMode string   `toml:"registry_mode" oneof:"live record frozen"`
	Limits       Limits   `toml:"limits"`
	// Writable lists further paths that a cage may write.
	Writable []string `toml:"writable"`
	// Folders lists folders of the host's that cages may read. A project's are only requests, so use those of Config.User.
	Folders []string `toml:"folders"`
	// Include lists patterns of left-out files that go into a workspace all the same.
	Include []string `toml:"include"`
	Sync    string   `toml:"sync" oneof:"review live"`
	// Image names an OCI image to use as the toolbox, and Packages Debian packages to add to the standard one.
	Image    string   `toml:"image"`
	Packages []string `toml:"packages"`
	// Toolchains and Pin list NAME@VERSION: what every cage gets, and the versions of agents.
	Toolchains []string `toml:"toolchains"`
	Pin        []string `toml:"pin"`
	// Setup is a shell command that runs before a workspace's first session.
	Setup string `toml:"setup"`
	// Services holds, by name, the shell commands that run while a workspace has a session.
	Services Services `toml:"services"`
	// Env holds plain variables for every cage.
	Env Variables `toml:"env"`
}

// Limits bounds one cage.
type Limits struct {
	Memory    Size    `toml:"memory"`
	Processes int     `toml:"processes"`
	CPUs      float64 `toml:"cpus"`
}

// Settings holds every key. Those outside Shared come from the user alone.
type Settings struct {
	Shared

	VMM    string `toml:"vmm"`
	CPUs   int    `toml:"cpus"`
	Memory Size   `toml:"memory"`
	Disk   Size   `toml:"disk"`

	Secrets      []rule.Binding `toml:"secrets"`
	Resolve      []rule.Route   `toml:"resolve"`
	UpstreamCA   []string       `toml:"upstream_ca"`
	HostPorts    []uint16       `toml:"host_ports"`
	ImageMirror  string         `toml:"image_mirror"`
	RegistrySize Size           `toml:"registry_size"`

	Tripwire string `toml:"tripwire" oneof:"pause alert"`
	// JournalTexts says whether requests and the summaries of tool calls are kept beside the journal.
	JournalTexts string `toml:"journal_texts" oneof:"keep off"`
	Debug        bool   `toml:"debug"`

	Prefix string `toml:"prefix"`
	Notify string `toml:"notify" oneof:"bell desktop off"`
	// NotifyCommand is a program and its arguments, which runs when a session needs the user.
	NotifyCommand []string `toml:"notify_command"`
}

// Settings reads the user's settings alone. No file means that nothing is set.
func (d Dirs) Settings() (Settings, error) {
	var settings Settings
	content, err := ReadText(d.SettingsFile())
	if err == nil {
		err = decode(d.SettingsFile(), content, &settings)
	}
	return settings, err
}

// Config is what applies to one project.
type Config struct {
	// Settings is the user's settings with what counts of the project's file laid over them.
	Settings
	// User and Project are the two parts of Shared. Of a project's file that is not accepted, only Deny counts.
	User, Project Shared
	// Untrusted is the project's file, if it asks for something and has not been accepted.
	Untrusted *Proposal
}

// Load reads the user's settings and the project's file as they are now.
func (p Project) Load() (Config, error) {
	settings, err := p.Dirs.Settings()
	if err != nil {
		return Config{}, err
	}
	text, err := ReadText(p.File())
	if err != nil {
		return Config{}, err
	}
	project, untrusted, err := p.interpret(text)
	if err != nil {
		return Config{}, err
	}
	return combine(settings, project, untrusted), nil
}

// Keeping lets an earlier, accepted version of the project's file count in place of one that waits to be
// accepted. What the new one forbids counts too.
func (c Config) Keeping(accepted Shared) Config {
	if c.Untrusted == nil {
		return c
	}
	overlay(reflect.ValueOf(&accepted).Elem(), reflect.ValueOf(c.Project))
	c.Shared = c.User
	return combine(c.Settings, accepted, c.Untrusted)
}

func combine(settings Settings, project Shared, untrusted *Proposal) Config {
	config := Config{Settings: settings, User: settings.Shared, Project: project, Untrusted: untrusted}
	overlay(reflect.ValueOf(&config.Shared).Elem(), reflect.ValueOf(project))
	if settings.RegistryMode == "frozen" {
		config.RegistryMode = "frozen" // a project cannot undo the user's frozen mode
	}
	return config
}

// overlay adds to lists and tables, and replaces any other value that is set.
func overlay(base, over reflect.Value) {
	switch {
	case base.Kind() == reflect.Struct:
		for i := range base.NumField() {
			overlay(base.Field(i), over.Field(i))
		}
	case base.Kind() == reflect.Slice:
		base.Set(reflect.AppendSlice(base.Slice3(0, base.Len(), base.Len()), over))
	case base.Kind() == reflect.Map:
		if over.Len() > 0 {
			both := reflect.MakeMap(base.Type())
			for _, table := range []reflect.Value{base, over} {
				for name, value := range table.Seq2() {
					both.SetMapIndex(name, value)
				}
			}
			base.Set(both)
		}
	case !over.IsZero():
		base.Set(over)
	}
}

// Size is a number of bytes, written like "512M" or "4 GiB". Every unit is a power of 1024.
type Size int64

var sizeText = lazy.Regexp(`^\s*([0-9]{1,6}(?:\.[0-9]+)?)\s*([KMGT])(?:I?B)?\s*$`)

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Size) UnmarshalText(text []byte) error {
	parts := sizeText().FindStringSubmatch(strings.ToUpper(string(text)))
	if parts == nil {
		return fmt.Errorf(`%.40q is not a size such as "512M" or "4G"`, text)
	}
	number, err := strconv.ParseFloat(parts[1], 64)
	*s = Size(number * float64(int64(1024)<<(10*strings.Index("KMGT", parts[2]))))
	return err
}
