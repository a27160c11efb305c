package toolbox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"

	"atelier/sessions/config"
	"atelier/sessions/lazy"
)

// fromRegistry leaves out folders, URLs and git repositories, which npm would build to pack them.
var fromRegistry = lazy.Regexp(`^(@[a-z0-9][\w.-]*/)?[a-z0-9][\w.-]*@[0-9A-Za-z][0-9A-Za-z.+-]*$`)

// addPackage has the user's own npm download one package. That neither unpacks nor runs any of it.
// Where the host has no npm, the toolbox's does the same in a scratch VM.
func (b Builder) addPackage(ctx context.Context, source Install, layer *Layer, out *disk) error {
	if !fromRegistry().MatchString(source.NPM) {
		return fmt.Errorf("npm = %.80q is not PACKAGE@VERSION", source.NPM)
	}
	unpack := func(packed io.Reader) error { return unpackPackage(ctx, packed, source.Folder, layer, out) }
	dir, err := os.MkdirTemp(layer.dir, "")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	_, err = b.onHost(ctx, "npm", "pack", "--ignore-scripts", "--loglevel=error", "--pack-destination", dir, source.NPM)
	if errors.Is(err, config.ErrNoProgram) {
		return b.npmInScratch(ctx, "cd /tmp; npm pack --ignore-scripts --loglevel=error "+source.NPM+" >&2; cat ./*.tgz", unpack)
	}
	if err != nil {
		return err
	}
	files, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	if len(files) != 1 {
		return errors.New("npm left no package")
	}
	packed, err := os.Open(filepath.Join(dir, files[0].Name()))
	if err != nil {
		return err
	}
	defer packed.Close()
	return unpack(b.Progress.Reading("unpacking "+layer.Name+" "+layer.Version, packed))
}

func (b Builder) npmInScratch(ctx context.Context, script string, output func(io.Reader) error) error {
	return b.Scratch(ctx, func(run Run) error { return run(Job{Script: script, Registries: []string{"npm"}}, output) })
}

// Newest asks npm for the newest version of a program.
func (b Builder) Newest(ctx context.Context, install Install) (version string, err error) {
	latest := install.Latest + "@latest"
	if !fromRegistry().MatchString(latest) {
		return "", errors.New("its preset does not say where to look for the newest version; name one, as in NAME@1.2.3")
	}
	version, err = b.onHost(ctx, "npm", "view", latest, "version")
	if errors.Is(err, config.ErrNoProgram) {
		err = b.npmInScratch(ctx, "npm view "+latest+" version", readInto(&version))
	}
	if err == nil {
		_, version, err = SplitVersion("@" + version)
	}
	return version, err
}

func (b Builder) onHost(ctx context.Context, argv ...string) (string, error) {
	stdout, stderr, err := b.Host.Run(ctx, []string{"npm_config_update_notifier=false", "GOTOOLCHAIN=local", "GOWORK=off", "GOFLAGS="}, argv...)
	if err != nil {
		err = fmt.Errorf("%w\n%.2000s", err, strings.TrimSpace(cmp.Or(stderr, stdout)))
	}
	return stdout, err
}

// unpackPackage also gives each of the package's programs a name in bin.
func unpackPackage(ctx context.Context, packed io.Reader, folder string, layer *Layer, out *disk) error {
	archive, err := gzip.NewReader(packed)
	if err != nil {
		return err
	}
	home := layer.Folders[0]
	place := beneath("/"+folder, home)
	err = out.addTar(ctx, archive, func(name string) string {
		_, inside, _ := strings.Cut(name[1:], "/") // the top folder has any name
		return place("/" + inside)
	}, false)
	if err != nil {
		return err
	}
	var manifest struct {
		Name string
		Bin  json.RawMessage
	}
	if file, err := out.writer.Open(home + "/package.json"); err == nil {
		defer file.Close()
		_ = json.NewDecoder(io.LimitReader(file, 1<<20)).Decode(&manifest) // what counts is checked below
	}
	programs := map[string]string{}
	only := ""
	if json.Unmarshal(manifest.Bin, &only) == nil {
		programs[path.Base(manifest.Name)] = only
	} else if json.Unmarshal(manifest.Bin, &programs) != nil {
		programs = map[string]string{layer.Name: layer.Name}
	}
	for name, file := range programs {
		command := path.Join(home, "bin", path.Join("/", name))
		if err := addCommand(out, command, path.Join(home, path.Join("/", file))); err != nil {
			return err
		}
	}
	// Bun acts as bunx under that name, and its package leaves the link to an installer.
	if err := addCommand(out, home+"/bin/bunx", home+"/bin/bun"); err != nil {
		return err
	}
	if !out.has(home + "/bin") {
		return fmt.Errorf("the package has no bin folder, no bin in its package.json and no file named %s", layer.Name)
	}
	return nil
}

// addCommand makes a program executable and links to it, if the package has it.
func addCommand(out *disk, command, program string) error {
	if !out.hasFile(program) {
		return nil
	}
	if err := out.writer.Chmod(program, 0o755); err != nil {
		return err
	}
	if out.hasFile(command) {
		// The package has a script of that name, which keeps its place. Yarn's is not executable.
		return out.writer.Chmod(command, 0o755)
	}
	return out.link(command, program)
}
