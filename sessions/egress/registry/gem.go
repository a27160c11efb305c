package registry

import (
	"cmp"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"atelier/guest/spec"
)

const (
	cageGemrc = "/etc/atelier.gemrc"
	// printGemSource is Ruby code that prints the built-in source.
	printGemSource = "puts Gem.default_sources.first"
	bundlerMirror  = "BUNDLE_MIRROR__"
)

type gemrc struct {
	Sources []string `yaml:":sources"`
}

// gem opens the user's sources, or Bundler's mirrors of them. One that only a Gemfile names stays closed.
func (d *discovery) gem() error {
	var own gemrc
	for _, path := range []string{"/etc/gemrc", filepath.Join(xdgConfig(d.Host), "gem", "gemrc"), filepath.Join(d.Host.Home(), ".gemrc"), d.Host.Getenv("GEMRC")} {
		if err := d.readUsers(path, yaml.Unmarshal, &own); err != nil {
			return err
		}
	}
	bundler, err := d.usersBundlerSettings()
	if err != nil {
		return err
	}
	// A Ruby that fails is commonly a version manager's stand-in. The files have been read.
	builtIn, _, _ := d.ask(nil, "ruby", "-e", printGemSource)
	if builtIn = strings.TrimSpace(builtIn); builtIn == "" {
		builtIn, err = d.builtIn(Gem, ":sources: in ~/.gemrc")
	}
	if len(own.Sources) == 0 {
		own.Sources = []string{builtIn}
		if err != nil {
			return err
		}
	}
	mirrors, err := d.addGemMirrors(bundler)
	if err != nil {
		return err
	}
	var forCage gemrc
	for _, address := range own.Sources {
		source, err := Parse(Gem, address)
		if err != nil {
			return err
		}
		mirror := cmp.Or(mirrors["ALL"], mirrors[bundlerKey(source.Host)])
		forCage.Sources = append(forCage.Sources, cmp.Or(mirror, source.String())+"/")
		if mirror != "" {
			continue
		}
		d.Registries = append(d.Registries, source)
		if sameRegistry(Gem, address, builtIn) {
			source.Host = "index." + source.Host // where Bundler reads that one's index
			source.setLogin(Login{})
			d.Registries = append(d.Registries, source)
		}
	}
	d.addLogins(func(r Registry) Login {
		pair := cmp.Or(bundler["BUNDLE_"+bundlerKey(r.String()+"/")], bundler["BUNDLE_"+bundlerKey(r.Host)])
		if withPair, err := url.Parse("//" + pair + "@host"); err == nil && pair != "" {
			return BasicLogin(withPair.User) // Bundler too takes it to be URL-encoded
		}
		return pairLogin(pair)
	})
	text, err := yaml.Marshal(forCage)
	d.Files[cageGemrc] = string(text)
	// Ruby's own folder for gems is read-only.
	d.Env = append(d.Env, "GEMRC="+cageGemrc, "GEM_HOME="+spec.Home+"/.local")
	return err
}

// addGemMirrors opens Bundler's mirrors, and returns each by the key of the host that it stands for.
func (d *discovery) addGemMirrors(bundler map[string]string) (map[string]string, error) {
	mirrors := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(bundler)) {
		source, isMirror := strings.CutPrefix(key, bundlerMirror)
		if !isMirror || strings.Contains(source, "FALLBACK_TIMEOUT") || bundler[key] == "" {
			continue
		}
		clean, err := d.add(Gem, bundler[key])
		if err != nil {
			return nil, err
		}
		source = anyUserInURL().ReplaceAllString(source, "$1")
		// A shell drops a variable with a URL in its name, and Bundler takes the host alone too.
		if address, err := url.Parse(source); err == nil && address.Host != "" {
			source = address.Hostname()
		}
		mirrors[source] = clean[0]
		d.Env = append(d.Env, bundlerMirror+source+"="+clean[0])
	}
	return mirrors, nil
}

func (d *discovery) usersBundlerSettings() (map[string]string, error) {
	settings := map[string]string{}
	folder := cmp.Or(d.Host.Getenv("BUNDLE_USER_HOME"), filepath.Join(d.Host.Home(), ".bundle"))
	err := d.readUsers(cmp.Or(d.Host.Getenv("BUNDLE_CONFIG"), d.Host.Getenv("BUNDLE_USER_CONFIG"), filepath.Join(folder, "config")), yaml.Unmarshal, settings)
	for _, pair := range d.Host.Environ() {
		if name, value, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "BUNDLE_") {
			settings[name] = value
		}
	}
	return settings, err
}

// bundlerKey spells a host or a URL as Bundler's settings do.
func bundlerKey(text string) string {
	return strings.ToUpper(strings.NewReplacer(".", "__", "-", "___").Replace(text))
}
