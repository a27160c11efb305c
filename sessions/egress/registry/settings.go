package registry

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"gopkg.in/ini.v1"

	"atelier/sessions/config"
	"atelier/sessions/lazy"
)

// maxSettings bounds a tool's settings file.
const maxSettings = 1 << 20

var userInURL = lazy.Regexp(`//[^/\s]*@`)

// anyUserInURL matches a login even in a URL that does not parse. $1 is the scheme.
var anyUserInURL = lazy.Regexp(`(?s)^([\w+:.-]*://)?.*@`)

// stamp tells one version of a file from the next. A missing file has the zero value.
type stamp struct{ size, modified int64 }

func stampOf(path string) stamp {
	info, err := os.Stat(path)
	if err != nil {
		return stamp{}
	}
	return stamp{info.Size(), info.ModTime().UnixNano()}
}

// Stale reports whether a file that the Setup rests on has changed.
func (s Setup) Stale() bool {
	for path, then := range s.consulted {
		if stampOf(path) != then {
			return true
		}
	}
	return false
}

// decoder fills a value from a file's content.
type decoder func(content []byte, into any) error

// read decodes a settings file, if there is one. A decoder's own error is left out, since it may
// quote a password.
func (d *discovery) read(path string, decode decoder, into any) error {
	if !filepath.IsAbs(path) {
		return nil // the user has no home folder, and the working folder may be the project
	}
	d.consulted[path] = stampOf(path)
	content, err := readSmall(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	// PowerShell's > writes UTF-16.
	if content, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), content); err == nil {
		err = decode(content, into)
	}
	if err != nil {
		return fmt.Errorf("%s is invalid %s, and may say where packages come from; repair it", path, describeMistake(content, err))
	}
	return nil
}

// readUsers is read for a file that may open a registry or direct a login. A variable can move it into the project.
func (d *discovery) readUsers(path string, decode decoder, into any) error {
	if filepath.IsAbs(path) && stampOf(path) != (stamp{}) && d.Host.InProject(path) {
		return fmt.Errorf("%s lies in the project, which may not say where packages come from; keep your settings outside it", path)
	}
	return d.read(path, decode, into)
}

func readSmall(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if info.Mode()&fs.ModeCharDevice != 0 {
		return nil, fs.ErrNotExist // the null device is how people turn a file off
	}
	if !info.Mode().IsRegular() || info.Size() > maxSettings {
		return nil, fmt.Errorf("%s must be an ordinary file of at most %d KiB", path, maxSettings>>10)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxSettings))
}

// readInProject is read for a file at the top of the project. A link out of it is passed over,
// since what is read may be shown to the cage.
func (d *discovery) readInProject(name string, decode decoder, into any) error {
	if d.Project == "" {
		return nil
	}
	path := filepath.Join(d.Project, name)
	if target, err := filepath.EvalSymlinks(path); err == nil {
		if inside, _ := filepath.Rel(d.Project, target); !filepath.IsLocal(inside) {
			return nil
		}
	}
	return d.read(path, decode, into)
}

// iniWith returns a decoder into a map[string]string, whose keys are SECTION.KEY or, before the
// first section, KEY.
func iniWith(options ini.LoadOptions) decoder {
	options.SkipUnrecognizableLines = true
	return func(content []byte, into any) error {
		file, err := ini.LoadSources(options, content)
		if err != nil {
			return err
		}
		for _, section := range file.Sections() {
			for _, key := range section.Keys() {
				into.(map[string]string)[strings.TrimPrefix(section.Name()+"."+key.Name(), ini.DefaultSection+".")] = key.Value()
			}
		}
		return nil
	}
}

// xdgConfig is the folder of settings for the tools that use ~/.config on macOS too.
func xdgConfig(host config.Host) string {
	if runtime.GOOS == "windows" {
		return host.Getenv("APPDATA")
	}
	return cmp.Or(host.Getenv("XDG_CONFIG_HOME"), filepath.Join(host.Home(), ".config"))
}

// nativeConfig is the folder of settings for the tools that follow each system's custom.
func nativeConfig(host config.Host) string {
	if runtime.GOOS == "darwin" {
		return filepath.Join(host.Home(), "Library", "Application Support")
	}
	return xdgConfig(host)
}
