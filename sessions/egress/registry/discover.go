package registry

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"atelier/sessions/config"
)

// Ecosystems lists what --registry can name.
var Ecosystems = []Kind{NPM, Go, Pip, Cargo, Maven, Gem}

// Setup is what the user's settings say about an ecosystem, and what points a cage's tools the same way.
type Setup struct {
	Registries []Registry
	Mappings   []Mapping
	Env        []string
	// Files maps a path in the cage to its content.
	Files map[string]string
	// Notes are for the user, when a session opens the ecosystem.
	Notes []string
	// Unread says that the user has settings which could not be read, so any host may be their registry.
	Unread bool

	consulted map[string]stamp
}

// Finder learns where packages come from.
type Finder struct {
	Host config.Host
	// Project is the project's folder, if its files are to be read. They are not trusted, so they
	// can keep a package from a registry, and never open one.
	Project string
	// BuiltIn, if set, returns what AskBuiltIn does, for a tool that the host lacks.
	BuiltIn func(Kind) (string, error)
}

// discovery is one ecosystem's Setup in the making.
type discovery struct {
	Finder
	Setup
}

// Discover asks the user's own tool where an ecosystem's packages come from. Where the tool is
// not installed, its variables and files answer for it. With an error the Setup opens nothing,
// and still has the mappings that were found.
func (f Finder) Discover(ecosystem Kind) (Setup, error) {
	d := &discovery{f, Setup{Files: map[string]string{}, consulted: map[string]stamp{}}}
	var err error
	switch ecosystem {
	case NPM:
		err = d.npm()
	case Go:
		err = d.golang()
	case Pip:
		err = d.python()
	case Cargo:
		err = d.cargo()
	case Maven:
		err = d.maven()
	case Gem:
		err = d.gem()
	default:
		err = fmt.Errorf("%.20q is not one of npm, go, pip, cargo, maven and gem", ecosystem)
	}
	if err != nil {
		return Setup{Mappings: d.Mappings, Unread: !errors.Is(err, errNoTool), consulted: d.consulted}, err
	}
	return d.Setup, nil
}

// add opens registries, and returns their URLs as a cage may see them.
func (d *discovery) add(kind Kind, addresses ...string) (clean []string, err error) {
	for _, address := range addresses {
		r, err := Parse(kind, address)
		if err != nil {
			return nil, err
		}
		d.Registries = append(d.Registries, r)
		clean = append(clean, r.String())
	}
	return clean, nil
}

// ask runs one of the user's tools. One that is not installed is no error, but one that fails is:
// its settings may name a private registry, which a default must not replace.
func (d *discovery) ask(env []string, argv ...string) (answer string, installed bool, err error) {
	answer, complaint, err := d.Host.Output(env, argv...)
	if errors.Is(err, config.ErrNoProgram) {
		return "", false, nil
	}
	if err != nil {
		// Only the first line, since later ones may quote a setting that holds a password.
		complaint, _, _ = strings.Cut(strings.TrimSpace(complaint), "\n")
		complaint = userInURL().ReplaceAllString(complaint, "//")
		return "", true, fmt.Errorf("`%s` fails on the host (%w: %.200s); repair it", strings.Join(argv, " "), err, complaint)
	}
	return answer, true, nil
}

var errNoTool = errors.New("the host has no")

// builtIn returns the registry that a missing tool would use. setting is how the user can name one.
func (d *discovery) builtIn(ecosystem Kind, setting string) (address string, err error) {
	if d.BuiltIn != nil {
		address, err = d.BuiltIn(ecosystem)
	}
	if address == "" {
		return "", fmt.Errorf("%w %s to name a registry (%w): install it, or set %s", errNoTool, ecosystem, cmp.Or(err, errors.New("none is set")), setting)
	}
	return address, nil
}
