package toolbox

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"atelier/guest/spec"
	"atelier/sessions/config"
	"atelier/sessions/lazy"
)

// Stack is the layers of one cage, lowest first.
type Stack []Layer

// Musl reports whether programs for the stack have to be built for that C library.
func (s Stack) Musl() bool { return len(s) > 0 && s[0].Musl }

// Stack returns the layers that a project's settings call for.
func (b Builder) Stack(ctx context.Context, project config.Project, settings config.Config) (stack Stack, err error) {
	switch {
	case settings.Image != "" && len(settings.Packages) > 0:
		return nil, errors.New("packages adds to the standard toolbox, which image replaces; put the packages in the image, or leave out one of the two")
	case settings.Image != "":
		reference, err := locate(project, settings)
		if err != nil {
			return nil, err
		}
		base, err := b.Image(ctx, reference)
		if err != nil {
			return nil, err
		}
		stack = Stack{base}
	default:
		if stack, err = b.PackageLayers(ctx, project, settings); err != nil {
			return nil, err
		}
	}
	for i, wanted := range settings.Toolchains {
		if slices.ContainsFunc(settings.Toolchains[i+1:], func(later string) bool { return nameOf(later) == nameOf(wanted) }) {
			continue
		}
		layer, err := b.Toolchain(ctx, wanted, stack.Musl())
		if err != nil {
			return nil, err
		}
		stack = append(stack, layer)
	}
	return stack, nil
}

func nameOf(wanted string) string {
	name, _, _ := SplitVersion(wanted) // Toolchain reports a mistake
	return name
}

var archiveName = lazy.Regexp(`(?i)^(\.\.?[/\\]|/)|\.(tar|tar\.gz|tgz)$`)

// locate returns an image's reference or absolute path. A project may name neither a file outside
// itself nor a service by its address or port.
func locate(project config.Project, settings config.Config) (string, error) {
	reference := strings.TrimPrefix(strings.TrimSpace(settings.Image), "docker://")
	byProject := settings.Project.Image != ""
	refusal := fmt.Errorf("%s may not name the image %.100q, which is this computer's or its network's; set image in %s", config.FileName, reference, project.Dirs.SettingsFile())
	if !archiveName().MatchString(reference) && !filepath.IsAbs(reference) {
		host, _, hasHost := strings.Cut(strings.ToLower(reference), "/")
		_, notAddress := netip.ParseAddr(host)
		if byProject && hasHost && (notAddress == nil || strings.Contains(host, ":") || strings.HasSuffix("."+strings.TrimSuffix(host, "."), ".localhost")) {
			return "", refusal
		}
		return reference, nil
	}
	folder := project.Dirs.Config
	if byProject {
		folder = project.Root
	}
	if !filepath.IsAbs(reference) {
		reference = filepath.Join(folder, reference)
	}
	file, err := filepath.EvalSymlinks(reference)
	if errors.Is(err, os.ErrNotExist) {
		return "", fmt.Errorf("image: there is no %s", reference)
	}
	if inside, _ := filepath.Rel(project.Root, file); err == nil && byProject && !filepath.IsLocal(inside) {
		return "", refusal
	}
	return file, err
}

// Equip gives a cage the layers, and returns the variables that make programs find them.
func (s Stack) Equip(cage *spec.Cage) (env []string) {
	own, rest, _ := strings.Cut(spec.SearchPath, spec.StandIns)
	var path []string
	*cage, _ = cage.With(s.Extension()) // only a writable folder can be refused
	for _, layer := range s {
		path = slices.Concat(layer.Path, path)
		cage.OwnToolbox = cage.OwnToolbox || layer.Kind == Image
		for _, folder := range layer.Folders {
			cage.Mounts = append(cage.Mounts, spec.Mount{Path: folder, Source: spec.FromToolbox, Access: spec.Read})
		}
		env = append(env, layer.Env...)
		if layer.NoBash {
			env = append(env, "SHELL=/bin/sh")
			cage.Files = slices.DeleteFunc(cage.Files, func(file spec.File) bool { return spec.Within(file.Path, spec.StandIns) })
		}
	}
	if len(path) > 0 {
		env = append(env, "PATH="+own+spec.StandIns+":"+strings.Join(path, ":")+rest)
	}
	return env
}
