package agents

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"atelier/sessions/config"
)

// ofProject begins the name of a file in the project's folder.
const ofProject = "./"

// isAbsolute is the same on every system, since a preset lists the files of all.
func isAbsolute(file string) bool { return path.IsAbs(file) || strings.HasPrefix(file, "C:/") }

func inWords(file string) string {
	if isAbsolute(file) {
		return file
	}
	if name, found := strings.CutPrefix(file, ofProject); found {
		return "the project's " + name
	}
	return "~/" + file
}

// userSettings reads what the agent would read on the host, each file once.
type userSettings struct {
	*Preset
	host  config.Host
	files map[string]*settingsFile
	// secret returns a stored secret, or config.ErrNoSecret.
	secret func(name string) (string, error)
}

type settingsFile struct {
	content []byte
	parse   func() (table, error)
}

func (p *Preset) settingsOn(host config.Host) *userSettings {
	return &userSettings{Preset: p, host: host, files: map[string]*settingsFile{}, secret: host.Secret}
}

// withoutSecretValues returns settings that only ask whether a secret is stored, since reading one
// may unlock a keyring or run a command. The keys that they find are good for their names alone.
func (u *userSettings) withoutSecretValues(isStored func(name string) bool) *userSettings {
	namesOnly := *u
	namesOnly.secret = func(name string) (string, error) {
		if !isStored(name) {
			return "", config.ErrNoSecret
		}
		return "unread", nil
	}
	return &namesOnly
}

// tables follows a Place, in the files that have the word wanted. The others are not parsed: one may
// be damaged, or hold megabytes of history.
func (u *userSettings) tables(place Place, wanted string) (found []table, err error) {
	names := place.names()
	for _, name := range names {
		if u.files[name] != nil {
			continue
		}
		file, err := u.read(name)
		if err != nil {
			return nil, fmt.Errorf("%s may say where the model is, and cannot be read: %w", inWords(name), err)
		}
		u.files[name] = file
	}
	for _, name := range names {
		if !bytes.Contains(u.files[name].content, []byte(wanted)) {
			continue
		}
		top, err := u.files[name].parse()
		if err != nil {
			return nil, fmt.Errorf("%s has %s, and %w; repair it, so that Atelier can tell where the model is", inWords(name), wanted, err)
		}
		found = append(found, top.follow(steps(place.At, u.layers(names)))...)
	}
	return found, nil
}

// layers yields the tops of files that have been read, and parses each only when it is reached.
func (u *userSettings) layers(names []string) iter.Seq[table] {
	return func(yield func(table) bool) {
		for _, name := range names {
			if u.files[name].parse == nil {
				continue
			}
			top, _ := u.files[name].parse() // with a damaged one, the agent does not start on the host either
			if !yield(top) {
				return
			}
		}
	}
}

// source returns where a file is on this host, or "".
func (u *userSettings) source(name string) string {
	switch {
	case strings.HasPrefix(name, ofProject):
		return filepath.Join(u.host.ProjectRoot(), name)
	case !isAbsolute(name):
		return u.onHost(u.host, name)
	case filepath.IsAbs(name):
		return name
	}
	return ""
}

func (u *userSettings) read(name string) (*settingsFile, error) {
	source := u.source(name)
	info, err := os.Stat(source)
	switch {
	case source == "" || errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR):
		return &settingsFile{}, nil
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular(): // a ~/.env is as likely to be a folder, with a Python environment in it
		return &settingsFile{}, nil
	case info.Size() > MaxFileSize:
		return nil, fmt.Errorf("it has over %d MiB", MaxFileSize>>20)
	}
	content, err := os.ReadFile(source)
	if err != nil {
		return nil, err
	}
	// PowerShell's > writes UTF-16.
	if content, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), content); err != nil {
		return nil, err
	}
	return &settingsFile{content, sync.OnceValues(func() (table, error) {
		top := table{file: name, inProject: u.host.InProject(source)}
		if path.Base(name) == ".env" {
			top.members = parseDotEnv(content)
			return top, nil
		}
		parsed, err := decodeSettings(name, content)
		top.members, _ = parsed.(map[string]any)
		return top, err
	})}, nil
}
