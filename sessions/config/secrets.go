package config

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zalando/go-keyring"
)

// The places where a secret can be kept.
const (
	InKeyring = "keyring"
	InFile    = "file"
	InCommand = "command"
)

// StoredSecret says where a secret is kept. It never holds the value.
type StoredSecret struct {
	Name    string   `json:"name"`
	Place   string   `json:"place"`
	Command []string `json:"command,omitempty"`
}

type keptSecret struct {
	StoredSecret
	Value string `json:"value,omitempty"`
}

// SecretsFile is the owner-only file that lists the stored secrets, and holds those kept InFile.
func (d Dirs) SecretsFile() string { return filepath.Join(d.State, "secrets.json") }

func (d Dirs) secrets() Record[map[string]keptSecret] {
	return Record[map[string]keptSecret](d.SecretsFile())
}

// keyringService keeps apart the secrets of different ATELIER_HOMEs.
func (d Dirs) keyringService() string { return "atelier " + d.State }

// StoreSecret keeps a value in the place that secret names, instead of any earlier one.
func (d Dirs) StoreSecret(secret StoredSecret, value string) error {
	return d.secrets().Update(func(all *map[string]keptSecret) error {
		if secret.Place == InKeyring {
			if err := keyring.Set(d.keyringService(), secret.Name, value); err != nil {
				return fmt.Errorf("the OS keyring did not take it: %w", err)
			}
		} else if err := d.forget((*all)[secret.Name]); err != nil {
			return err
		}
		kept := keptSecret{StoredSecret: secret}
		if secret.Place == InFile {
			kept.Value = value
		}
		if *all == nil {
			*all = map[string]keptSecret{}
		}
		(*all)[secret.Name] = kept
		return nil
	})
}

func (d Dirs) forget(old keptSecret) error {
	if old.Place != InKeyring {
		return nil
	}
	if err := keyring.Delete(d.keyringService(), old.Name); err != nil && !errors.Is(err, keyring.ErrNotFound) {
		return fmt.Errorf("remove %s from the OS keyring: %w", old.Name, err)
	}
	return nil
}

// RemoveSecret forgets a stored secret.
func (d Dirs) RemoveSecret(name string) error {
	return d.secrets().Update(func(all *map[string]keptSecret) error {
		old, stored := (*all)[name]
		if !stored {
			return fmt.Errorf("no secret named %s is stored; `atelier secret` lists them", name)
		}
		delete(*all, name)
		return d.forget(old)
	})
}

// Secrets lists the stored secrets by name.
func (d Dirs) Secrets() (listed []StoredSecret, err error) {
	all, err := d.secrets().Read()
	for _, name := range slices.Sorted(maps.Keys(all)) {
		listed = append(listed, all[name].StoredSecret)
	}
	return listed, err
}

// ErrNoSecret reports a name that is neither a variable nor a stored secret.
var ErrNoSecret = errors.New("has no value")

// Secret returns the host's variable of that name, or else the stored secret.
func (h Host) Secret(name string) (value string, err error) {
	value = h.Getenv(name)
	if strings.TrimSpace(value) != "" {
		return value, nil
	}
	dirs := h.project.Dirs
	all, err := dirs.secrets().Read()
	switch kept := all[name]; {
	case err != nil:
	case kept.Place == InFile:
		value = kept.Value
	case kept.Place == InKeyring:
		value, err = h.fromKeyring(name)
	case len(kept.Command) > 0:
		// What it says on failure is left out, since that could hold the value.
		if value, _, err = h.Output(nil, kept.Command...); err != nil {
			err = fmt.Errorf("%w; run its command yourself to see why", err)
		}
	default:
		return "", fmt.Errorf("secret %s %w: export %[1]s, or store it with `atelier secret set %[1]s`", name, ErrNoSecret)
	}
	if err != nil {
		return "", fmt.Errorf("secret %s: %w", name, err)
	}
	return value, nil
}

// fromKeyring can wait for as long as the user takes to unlock the keyring.
func (h Host) fromKeyring(name string) (string, error) {
	var value string
	found := make(chan error, 1)
	go func() {
		var err error
		value, err = keyring.Get(h.project.Dirs.keyringService(), name)
		found <- err
	}()
	select {
	case err := <-found:
		return value, err
	case <-h.caller.Done():
		return "", context.Cause(h.caller)
	}
}
