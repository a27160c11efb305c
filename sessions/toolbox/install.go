package toolbox

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/template"

	"github.com/pelletier/go-toml/v2"

	"atelier/assets/presets"
	"atelier/sessions/lazy"
)

// Root holds a folder for each program that is installed.
const Root = "/atelier"

// Install says how to get a program. It names one source. Its strings are templates over target.
type Install struct {
	// Version is the one to install where the user has chosen none.
	Version string `toml:"version"`
	// NPM is a package that needs no other. Folder is the part of it to keep.
	NPM    string `toml:"npm"`
	Folder string `toml:"folder"`
	// Module is a Go toolchain, and Image an OCI image whose /usr/local is wanted.
	Module string `toml:"module"`
	Image  string `toml:"image"`
	// Script runs in a scratch VM and fills $PREFIX, reading the Registries.
	Script     string   `toml:"script"`
	Registries []string `toml:"registries"`
	// Env holds NAME=VALUE pairs for the cages that have the program.
	Env []string `toml:"env"`
	// Latest is the npm package whose newest version an update takes.
	Latest string `toml:"latest"`
}

// target is what a template can ask about.
type target struct {
	Version string
	Major   int
	// Arch is amd64 or arm64, NodeArch x64 or arm64, and Machine x86_64 or aarch64.
	Arch, NodeArch, Machine string
	// Musl is "-musl" in a toolbox that has that C library.
	Musl string
}

var validVersion = lazy.Regexp(`^[0-9A-Za-z][0-9A-Za-z.+-]{0,63}$`)

// SplitVersion reads NAME@VERSION as people type it.
func SplitVersion(text string) (name, version string, err error) {
	name, version, _ = strings.Cut(strings.TrimSpace(text), "@")
	version = strings.TrimPrefix(version, "v")
	if !validVersion().MatchString(version) {
		return "", "", fmt.Errorf("%.60q is not a name and a version, such as node@22", text)
	}
	return strings.ToLower(name), version, nil
}

// resolve fills in the templates.
func (i Install) resolve(version string, musl bool) (Install, error) {
	t := target{Version: version, Arch: runtime.GOARCH, NodeArch: "x64", Machine: "x86_64"}
	if t.Arch == "arm64" {
		t.NodeArch, t.Machine = "arm64", "aarch64"
	}
	if musl {
		t.Musl = "-musl"
	}
	t.Major, _ = strconv.Atoi(strings.Split(version, ".")[0]) // a version such as lts has no major number
	for _, text := range []*string{&i.NPM, &i.Folder, &i.Module, &i.Image, &i.Script} {
		var filled strings.Builder
		parsed, err := template.New("install").Parse(*text)
		if err != nil {
			return i, err
		}
		if err := parsed.Execute(&filled, t); err != nil {
			return i, err
		}
		*text = filled.String()
	}
	i.Version = version
	i.Latest = ""
	return i, nil
}

// Installs reports whether there is anything to install.
func (i Install) Installs() bool { return cmp.Or(i.NPM, i.Module, i.Image, i.Script) != "" }

// Program returns the layer of one version of a program, for a toolbox with or without musl.
func (b Builder) Program(ctx context.Context, kind Kind, name string, install Install, version string, musl bool) (Layer, error) {
	source, err := install.resolve(version, musl)
	if err != nil {
		return Layer{}, fmt.Errorf("install %s: %w", name, err)
	}
	home := Root + "/" + name
	layer := Layer{ID: name, Kind: kind, Name: name, Version: version, Folders: []string{home}, Path: []string{home + "/bin"}, Env: install.Env}
	return b.ensure(ctx, layer, source, func(ctx context.Context, layer *Layer, out *disk) error {
		if b.Offline {
			return errOffline
		}
		b.Progress("downloading " + name + " " + version)
		switch {
		case source.NPM != "":
			return b.addPackage(ctx, source, layer, out)
		case source.Module != "":
			return b.addGo(ctx, source.Module, home, out)
		case source.Image != "":
			layer.Folders = nil
			layer.Path = nil
			return b.addLocal(ctx, source.Image, out)
		}
		b.Progress("installing " + name + " " + version + " in a scratch VM")
		return b.Scratch(ctx, func(run Run) error {
			job := Job{Script: "PREFIX=" + home + "; export PREFIX; (\n" + source.Script + "\n) >&2; tar -cC $PREFIX .", Writable: home, Registries: source.Registries}
			return run(job, func(archive io.Reader) error { return out.addTar(ctx, archive, beneath("/", home), false) })
		})
	})
}

var toolchains = sync.OnceValue(func() (all map[string]Install) {
	if err := toml.Unmarshal(presets.Toolchains, &all); err != nil {
		panic(err) // it is built in
	}
	return all
})

// Toolchain returns the layer for an entry of the toolchains setting.
func (b Builder) Toolchain(ctx context.Context, wanted string, musl bool) (Layer, error) {
	name, version, err := SplitVersion(wanted)
	install, known := toolchains()[name]
	if err == nil && !known {
		err = fmt.Errorf("%.40q is not one of %s; use packages or image for any other", name, strings.Join(slices.Sorted(maps.Keys(toolchains())), ", "))
	}
	if err != nil {
		return Layer{}, fmt.Errorf("toolchains: %w", err)
	}
	if install.Module != "" && strings.Count(version, ".") == 1 && !strings.Contains(version, "rc") {
		version += ".0" // as the go command reads 1.24
	}
	return b.Program(ctx, Toolchain, name, install, version, musl)
}
