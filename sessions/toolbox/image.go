package toolbox

import (
	"archive/tar"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"atelier/guest/spec"
	"atelier/sessions/lazy"
)

// maxFolders bounds the mounts that an image asks of each cage.
const maxFolders = 32

var (
	// unseen is what a cage has its own of, or must not see.
	unseen = lazy.Regexp(`^/((proc|sys|dev|run|tmp|var|home|root|boot|mnt|media|workspace|atelier|dpkg|etc/(ssh|ssl/private|sudoers\.d))(/|$)|etc/(g?shadow-?|sudoers)$)`)
	merged = lazy.Regexp(`^/(bin|sbin|lib|lib64)(/|$)`)
	// ownVariables belong to the cage, or would name a folder that it cannot write.
	ownVariables = []string{"HOME", "USER", "LOGNAME", "HOSTNAME", "TERM", "SHELL", "GOPATH", "CARGO_HOME", "GEM_HOME"}
	muslLoader   = lazy.Regexp(`^/usr/lib/ld-musl-`)
)

// inImage lays any image out as the standard toolbox is, with its programs and libraries in /usr.
func inImage(name string) string {
	switch {
	case spec.Within(name, spec.DpkgFolder):
		return spec.PackagesInToolbox + strings.TrimPrefix(name, spec.DpkgFolder)
	case unseen().MatchString(name):
		return ""
	case merged().MatchString(name):
		return "/usr" + name
	}
	return name
}

// Image returns the layer of an OCI image: a reference, or the absolute path of an archive or layout.
func (b Builder) Image(ctx context.Context, reference string) (Layer, error) {
	layer := Layer{ID: "image", Kind: Image, Name: reference}
	return b.ensure(ctx, layer, []string{b.Mirror, stamp(reference)}, func(ctx context.Context, layer *Layer, out *disk) error {
		return b.withImage(ctx, reference, out, func(source v1.Image, settings v1.Config) error {
			digest, err := source.Digest()
			if err != nil {
				return err
			}
			for _, folder := range []string{"/usr", "/etc"} { // every cage mounts these
				if err := out.add(&tar.Header{Typeflag: tar.TypeDir, Name: folder}, nil); err != nil {
					return err
				}
			}
			if err := flatten(ctx, source, inImage, out); err != nil {
				return err
			}
			layer.Version = digest.Hex[:12]
			layer.NoBash = !out.has("/usr/bin/bash")
			return layer.describe(settings, out)
		})
	})
}

func flatten(ctx context.Context, source v1.Image, place placer, out *disk) error {
	archive := mutate.Extract(source)
	defer archive.Close()
	return out.addTar(ctx, archive, place, true)
}

func (l *Layer) describe(settings v1.Config, out *disk) error {
	for _, name := range slices.Sorted(maps.Keys(out.folders)) {
		l.Musl = l.Musl || muslLoader().MatchString(name)
		// /opt and /srv stay the cage's own, so that the writable setting can add to them.
		cagesOwn := func(name string) bool { return name == "/opt" || name == "/srv" }
		top := path.Dir(name) == "/" && !cagesOwn(name) && !slices.Contains([]string{"/", "/usr", "/etc", "/dpkg"}, name)
		if out.folders[name] && (top || cagesOwn(path.Dir(name))) && !strings.ContainsAny(name, `:,\`) {
			l.Folders = append(l.Folders, name)
		}
	}
	if len(l.Folders) > maxFolders {
		return fmt.Errorf("it has more than %d folders in /, /opt and /srv", maxFolders)
	}
	for _, variable := range settings.Env {
		switch name, value, valid := strings.Cut(variable, "="); {
		case name == "PATH":
			standard := strings.Split(spec.SearchPath, ":")
			l.Path = slices.DeleteFunc(strings.Split(value, ":"), func(folder string) bool { return !path.IsAbs(folder) || slices.Contains(standard, folder) })
		case valid && !slices.Contains(ownVariables, name):
			l.Env = append(l.Env, variable)
		}
	}
	return nil
}

// addLocal takes /usr/local from an image, which is where a language's own image keeps it.
func (b Builder) addLocal(ctx context.Context, reference string, out *disk) error {
	return b.withImage(ctx, reference, out, func(source v1.Image, _ v1.Config) error {
		return flatten(ctx, source, beneath("/usr/local", "/usr/local"), out)
	})
}
