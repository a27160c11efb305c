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
}

type cargoSource struct {
	Registry    string `toml:"registry,omitempty"`
	ReplaceWith string `toml:"replace-with,omitempty"`
}

const builtInSource = "crates-io"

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
	if index, err = d.addSparse(index); err != nil {
		return err
	}
	if mirror != builtInSource {
		forCage.Source = map[string]cargoSource{builtInSource: {ReplaceWith: mirror}}
		forCage.Registries[mirror] = cargoRegistry{index}
	}
	for _, name := range slices.Sorted(maps.Keys(settings.Registries)) {
		// One that is read with git stays closed, and cargo in the cage says that it does not know it.
		if index := settings.Registries[name].Index; name != mirror && strings.HasPrefix(index, "sparse+") {
			if index, err = d.addSparse(index); err != nil {
				return err
			}
			forCage.Registries[name] = cargoRegistry{index}
		}
	}
	if len(forCage.Registries) == 0 {
		return nil
	}
	// No variable can replace a source, but cargo reads the settings of every folder above it.
	text, err := toml.Marshal(forCage)
	d.Files["/.cargo/config.toml"] = string(text)
	return err
}

func (d *discovery) addSparse(index string) (forCage string, err error) {
	address, sparse := strings.CutPrefix(index, "sparse+")
	if !sparse {
		return "", errors.New("cargo on the host reads its index with git, and only a sparse+ index is a read-only registry")
	}
	clean, err := d.add(Cargo, address)
	if err != nil {
		return "", err
	}
	return "sparse+" + clean[0] + "/", nil
}

func (d *discovery) usersCargoSettings() (cargoSettings, error) {
	settings := cargoSettings{Registries: map[string]cargoRegistry{}}
	folder := cmp.Or(d.Host.Getenv("CARGO_HOME"), filepath.Join(d.Host.Home(), ".cargo"))
	path := filepath.Join(folder, "config")
	if stampOf(path) == (stamp{}) {
		path += ".toml"
	}
	if err := d.read(path, decodeTOML, &settings); err != nil {
		return settings, err
	}
	for _, pair := range d.Host.Environ() {
		variable, index, _ := strings.Cut(pair, "=")
		rest, isCargos := strings.CutPrefix(variable, "CARGO_REGISTRIES_")
		if name, isIndex := strings.CutSuffix(rest, "_INDEX"); isCargos && isIndex && index != "" {
			// A variable's name does not say which of the two characters the registry's has.
			name = strings.ToLower(name)
			settings.Registries[name] = cargoRegistry{index}
			settings.Registries[strings.ReplaceAll(name, "_", "-")] = cargoRegistry{index}
		}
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
