package registry

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"atelier/sessions/config"
)

// cargoSettings is the part of cargo's config.toml that says where crates come from.
type cargoSettings struct {
	Registries map[string]cargoRegistry `toml:"registries,omitempty"`
	Source     map[string]cargoSource   `toml:"source,omitempty"`
}

type cargoRegistry struct {
	Index string `toml:"index"`
	Token string `toml:"token,omitempty"`
	// Provider is text or a list.
	Provider any `toml:"credential-provider,omitempty"`
}

type cargoSource struct {
	Registry    string `toml:"registry,omitempty"`
	ReplaceWith string `toml:"replace-with,omitempty"`
}

const builtInSource, tokenProvider = "crates-io", "cargo:token"

// cargoVariable begins the variables that stand for a registry's settings.
func cargoVariable(registry string) string {
	return "CARGO_REGISTRIES_" + strings.ToUpper(strings.ReplaceAll(registry, "-", "_")) + "_"
}

// cargo opens the user's registries. Their crates need no mapping: a manifest names the registry
// of each, and cargo asks no other.
func (d *discovery) cargo() error {
	settings, err := d.usersCargoSettings()
	if err != nil {
		return err
	}
	forCage := cargoSettings{Registries: map[string]cargoRegistry{}}
	mirror, index, err := settings.replacement()
	if err != nil {
		return err
	}
	if index == "" {
		index, err = d.cargoBuiltIn()
	}
	if err != nil {
		return err
	}
	opened, err := d.addSparse(index, settings.Registries[mirror].Token)
	if err != nil {
		return err
	}
	if mirror != builtInSource {
		forCage.Source = map[string]cargoSource{builtInSource: {ReplaceWith: mirror}}
		forCage.Registries[mirror] = opened
	}
	for _, name := range slices.Sorted(maps.Keys(settings.Registries)) {
		// One that is read with git stays closed, and cargo in the cage says that it does not know it.
		if own := settings.Registries[name]; name != mirror && strings.HasPrefix(own.Index, "sparse+") {
			if forCage.Registries[name], err = d.addSparse(own.Index, own.Token); err != nil {
				return err
			}
		}
	}
	if len(forCage.Registries) == 0 {
		return nil
	}
	// What a variable named stays a variable, since cargo refuses both spellings in one file.
	for _, name := range slices.Sorted(maps.Keys(forCage.Registries)) {
		if own, prefix := forCage.Registries[name], cargoVariable(name); d.Host.Getenv(prefix+"INDEX") != "" {
			delete(forCage.Registries, name)
			d.Env = append(d.Env, prefix+"INDEX="+own.Index)
			if own.Token != "" {
				d.Env = append(d.Env, prefix+"TOKEN="+own.Token, prefix+"CREDENTIAL_PROVIDER="+tokenProvider)
			}
		}
	}
	// No variable can replace a source, but cargo reads the settings of every folder above it.
	text, err := toml.Marshal(forCage)
	d.Files["/.cargo/config.toml"] = string(text)
	return err
}

func (d *discovery) addSparse(index, token string) (forCage cargoRegistry, _ error) {
	address, sparse := strings.CutPrefix(index, "sparse+")
	if !sparse {
		return forCage, errors.New("cargo on the host reads its index with git, and only a sparse+ index is a read-only registry")
	}
	r, err := Parse(Cargo, address)
	if err != nil {
		return forCage, err
	}
	forCage.Index = "sparse+" + r.String() + "/"
	if token != "" {
		r.setLogin(tokenLogin("", token))
		// cargo gives up on an index that asks for a login unless it has one.
		forCage.Token = addedOnTheHost
		forCage.Provider = tokenProvider
	}
	d.Registries = append(d.Registries, r)
	return forCage, nil
}

func (d *discovery) usersCargoSettings() (cargoSettings, error) {
	settings := cargoSettings{Registries: map[string]cargoRegistry{}}
	folder := cmp.Or(d.Host.Getenv("CARGO_HOME"), filepath.Join(d.Host.Home(), ".cargo"))
	var credentials cargoSettings
	for name, into := range map[string]*cargoSettings{"config": &settings, "credentials": &credentials} {
		path := filepath.Join(folder, name)
		if stampOf(path) == (stamp{}) {
			path += ".toml"
		}
		if err := d.readUsers(path, config.DecodeTOML, into); err != nil {
			return settings, err
		}
	}
	for _, pair := range d.Host.Environ() {
		variable, index, _ := strings.Cut(pair, "=")
		rest, isCargos := strings.CutPrefix(variable, "CARGO_REGISTRIES_")
		if name, isIndex := strings.CutSuffix(rest, "_INDEX"); isCargos && isIndex && index != "" {
			// A variable's name does not say which of the two characters the registry's has.
			name = strings.ToLower(name)
			for _, spelling := range []string{name, strings.ReplaceAll(name, "_", "-")} {
				settings.Registries[spelling] = cargoRegistry{Index: index, Token: settings.Registries[spelling].Token}
			}
		}
	}
	for name, own := range settings.Registries {
		own.Token = cmp.Or(d.Host.Getenv(cargoVariable(name)+"TOKEN"), credentials.Registries[name].Token, own.Token)
		settings.Registries[name] = own
	}
	return settings, nil
}

// replacement returns the source that replaces cargo's own. With none, the index is "".
func (s cargoSettings) replacement() (name, index string, err error) {
	name = builtInSource
	for range s.Source {
		name = cmp.Or(s.Source[name].ReplaceWith, name)
	}
	if name == builtInSource {
		return name, "", nil
	}
	index = cmp.Or(s.Source[name].Registry, s.Registries[name].Index)
	if index == "" {
		return "", "", fmt.Errorf("cargo on the host takes crates from the source %.40q, which is no registry; vendor them in the project instead", name)
	}
	return name, index, nil
}

func (d *discovery) cargoBuiltIn() (string, error) {
	folder, err := os.MkdirTemp("", "atelier-cargo-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(folder)
	const setting = "a [source] replacement in its config.toml"
	_, logged, err := d.Host.Output([]string{"CARGO_HOME=" + folder, cargoLog}, "cargo", "install", "--offline", "none")
	if errors.Is(err, config.ErrNoProgram) {
		index, err := d.builtIn(Cargo, setting)
		return "sparse+" + index, err
	}
	if index := indexInLog(logged); index != "" {
		return "sparse+" + index, nil
	}
	return "", errors.New("cargo on the host names no registry: update it, or set " + setting)
}
