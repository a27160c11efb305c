// Package config knows where Atelier keeps things, and reads the user's settings and a project's
// atelier.toml. A project's file is untrusted: it widens nothing until the user has accepted it.
package config

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
)

// Dirs are the three folders that hold everything Atelier stores. They may not exist yet.
type Dirs struct {
	State  string // what must not be lost: workspaces, journals, rules
	Cache  string // what can be made again: images, snapshots
	Config string // what the user writes
}

// Locate returns the folders under ATELIER_HOME, or else the platform's usual ones.
func Locate() (Dirs, error) {
	if home := os.Getenv("ATELIER_HOME"); home != "" {
		home, err := filepath.Abs(home)
		return Dirs{filepath.Join(home, "state"), filepath.Join(home, "cache"), filepath.Join(home, "config")}, err
	}
	home, homeErr := os.UserHomeDir()
	cache, cacheErr := os.UserCacheDir()
	settings, settingsErr := os.UserConfigDir()
	if err := cmp.Or(homeErr, cacheErr, settingsErr); err != nil {
		return Dirs{}, fmt.Errorf("no place to keep state: %w; set ATELIER_HOME to a folder", err)
	}
	dirs := Dirs{Cache: filepath.Join(cache, "atelier"), Config: filepath.Join(settings, "atelier")}
	switch state := os.Getenv("XDG_STATE_HOME"); {
	case runtime.GOOS == "windows":
		dirs.State = filepath.Join(dirs.Cache, "state")
		dirs.Cache = filepath.Join(dirs.Cache, "cache")
	case runtime.GOOS == "darwin":
		dirs.State = filepath.Join(dirs.Config, "state")
	case filepath.IsAbs(state):
		dirs.State = filepath.Join(state, "atelier")
	default:
		dirs.State = filepath.Join(home, ".local", "state", "atelier")
	}
	return dirs, nil
}

// ImageCache is the folder of the images that all projects share.
func (d Dirs) ImageCache() string { return filepath.Join(d.Cache, "images") }

// SnapshotCache is the folder of the snapshots that all projects share.
func (d Dirs) SnapshotCache() string { return filepath.Join(d.Cache, "snapshots") }

// JournalDir is the folder of the journal for decisions that concern all projects, such as storing a secret.
func (d Dirs) JournalDir() string { return filepath.Join(d.State, "journal") }

// UserName is how the journal and other watchers know the user who runs Atelier.
func UserName() string { return cmp.Or(os.Getenv("USER"), os.Getenv("USERNAME"), "owner") }

// SettingsFile is the path of the user's settings.
func (d Dirs) SettingsFile() string { return filepath.Join(d.Config, "settings.toml") }
