package registry

import (
	"fmt"
	"strings"

	"atelier/sessions/lazy"
)

var (
	pipHelp    = lazy.Regexp(`--index-url[^(]*\(default\s+(http[^)]+)\)`)
	cargoCache = lazy.Regexp(`registry[/\\]+index[/\\]+([a-z0-9.-]+)-[0-9a-f]{16}`)
)

// cargoLog makes cargo say where it looks. No stable command prints the index that is built into
// it, but it names its cache after that, and looks there when it is asked, offline, for a crate.
const cargoLog = "CARGO_LOG=cargo::sources=debug"

// ClassicYarn is no ecosystem. It asks AskBuiltIn for the registries that a lock file of Yarn 1 names.
const ClassicYarn Kind = "Yarn 1"

// askYarn clears the variables that point a cage's tools at the user's registry.
const askYarn = `cd /tmp; npm pack --ignore-scripts --loglevel=error yarn@1.22.22 >&2; tar -xf yarn-*.tgz
env -i PATH="$PATH" HOME=/tmp sh -ec 'node package/bin/yarn.js --no-default-rc config get registry; npm config get registry --no-update-notifier'`

// AskBuiltIn learns a tool's built-in registry from a fresh copy of it. run runs a script in the
// standard toolbox, with a Debian package added unless that is "". Only ClassicYarn's uses the network,
// to read npm's registry. Its answer has two lines, as has Go's: GOPROXY and GOSUMDB.
func AskBuiltIn(ecosystem Kind, run func(debianPackage, script string) (string, error)) (address string, err error) {
	switch ecosystem {
	case NPM:
		address, err = run("", "npm config get registry")
	case Go:
		address, err = run("golang-go", "go env GOPROXY GOSUMDB")
	case Pip:
		address, err = run("", "pip download --help")
		address = indexInHelp(address)
	case Cargo:
		address, err = run("cargo", cargoLog+" cargo install --offline none 2>&1 || true")
		address = indexInLog(address)
	case Maven: // this part of it needs no Java
		address, err = run("libmaven3-core-java", "cd /tmp; python3 -m zipfile -e /usr/share/java/maven3-model-builder.jar .; cat "+superPOM)
		address = centralInPOM(address)
	case Gem:
		address, err = run("ruby", "ruby -e '"+printGemSource+"'")
	case ClassicYarn:
		address, err = run("", askYarn)
	}
	if err != nil {
		return "", err
	}
	address = strings.TrimSpace(address)
	if !strings.HasPrefix(address, "https://") {
		return "", fmt.Errorf("the toolbox's %s names none", ecosystem)
	}
	return address, nil
}

func indexInHelp(help string) string {
	if match := pipHelp().FindStringSubmatch(help); match != nil {
		return strings.Join(strings.Fields(match[1]), "") // the help may break it across lines
	}
	return ""
}

func indexInLog(logged string) string {
	if match := cargoCache().FindStringSubmatch(logged); match != nil {
		return "https://" + match[1]
	}
	return ""
}
