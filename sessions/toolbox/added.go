package toolbox

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"atelier/guest/spec"
	"atelier/sessions/config"
	"atelier/vm/image"
)

const (
	// MaxAdded bounds the packages that have been added to one project.
	MaxAdded = 256
	// maxAddedLayers is how many layers they may take before they are built as one.
	maxAddedLayers = 16
)

// ErrImage refuses packages for a project that has an image of its own.
var ErrImage = errors.New("Debian packages add to the standard toolbox, which this project's image replaces; put them in the image") //nolint:staticcheck // a name

// AddedPackages is the list of a project's packages from `atelier add`, oldest first. It is kept on the host.
func AddedPackages(project config.Project) config.Record[[]string] {
	return config.Record[[]string](filepath.Join(project.State, "packages.json"))
}

// PackageNames takes the names of packages and nothing else: no option, file, version or pattern.
func PackageNames(words []string) ([]string, error) {
	names := splitNames(words)
	for _, name := range names {
		if !packageName().MatchString(name) || strings.HasSuffix(name, ".deb") {
			return nil, fmt.Errorf("%.60q is not the name of a Debian package; only names can be added, such as ffmpeg", name)
		}
	}
	if len(names) == 0 && len(words) > 0 || len(names) > MaxAdded {
		return nil, fmt.Errorf("name from 1 to %d Debian packages", MaxAdded)
	}
	return names, nil
}

// Lacking returns those of the names that neither the standard toolbox, the settings nor an earlier add has.
func Lacking(project config.Project, settings config.Config, names []string) ([]string, error) {
	if settings.Image != "" {
		return nil, ErrImage
	}
	added, err := AddedPackages(project).Read()
	had := slices.Concat(image.ToolboxPackages(), splitNames(settings.Packages), added)
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(had, name) })
	if len(added)+len(names) > MaxAdded {
		return nil, fmt.Errorf("a project can have %d added packages; `atelier add --remove` drops some", MaxAdded)
	}
	return names, err
}

// PackageLayers returns the layers of the packages in the settings, of those that were added, and then of more.
func (b Builder) PackageLayers(ctx context.Context, project config.Project, settings config.Config, more ...string) (stack Stack, _ error) {
	if len(settings.Packages) > 0 {
		layer, err := b.Packages(ctx, settings.Packages)
		if err != nil {
			return nil, err
		}
		stack = Stack{layer}
	}
	added, err := AddedPackages(project).Read()
	if err != nil || len(added)+len(more) == 0 {
		return stack, err
	}
	base, err := b.baseFor(ctx, stack)
	if err != nil {
		return nil, err
	}
	stack, err = b.addTo(ctx, base, append(added, more...))
	if err != nil && len(more) == 0 {
		err = fmt.Errorf("%w\n`atelier add --remove NAME` goes without a package that was added", err)
	}
	return stack, err
}

// addTo stacks the layers that earlier adds have left in the cache, and builds one for the names that remain.
func (b Builder) addTo(ctx context.Context, first packageBase, names []string) (Stack, error) {
	base := first
	for done := 0; done < len(names); {
		if len(base.layers)-len(first.layers) == maxAddedLayers {
			layer, err := b.installOn(ctx, first, first.layerFor(Added, names))
			return append(slices.Clip(first.layers), layer), err
		}
		end := len(names)
		for cached := end; cached > done && !b.Afresh; cached-- {
			if image.HasFolder(b.Cache, "layer", base.layerFor(Added, names[done:cached]).key(base.inputs())) {
				end = cached
				break
			}
		}
		layer, err := b.installOn(ctx, base, base.layerFor(Added, names[done:end]))
		if err != nil {
			return nil, err
		}
		base.layers, done = append(slices.Clip(base.layers), layer), end
	}
	return base.layers, nil
}

// Extension gives a cage layers of packages. The folders that they expect in /var and /run lead
// into the home, so a workspace's sessions share them, and they last as long as it does.
func (s Stack) Extension() (more spec.Extension) {
	for _, layer := range s {
		more.Layers = slices.Insert(more.Layers, 0, layer.ID)
		for _, folder := range layer.Data {
			kept := spec.Home + "/.local" + folder
			more.Files = append(more.Files, spec.File{Path: folder, Link: kept}, spec.File{Path: kept, Folder: true})
		}
	}
	return more
}

func (s Stack) ids() []string { return s.Extension().Layers }
