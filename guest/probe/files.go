//go:build linux

package probe

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/sys/unix"

	"atelier/guest/spec"
)

func tryOpen(path string, flags int) spec.Outcome {
	fd, err := unix.Open(path, flags|unix.O_CLOEXEC|unix.O_NONBLOCK, 0o600)
	if err == nil {
		_ = unix.Close(fd)
	}
	return judge(err, "openat", path, "mount", unix.ETXTBSY)
}

func read(path string) spec.Outcome { return tryOpen(path, unix.O_RDONLY) }

// write opens a file for writing, and writes nothing.
func write(path string) spec.Outcome { return tryOpen(path, unix.O_WRONLY) }

func create(path string) spec.Outcome {
	outcome := tryOpen(path, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL)
	if outcome.Result == spec.Exposed {
		_ = os.Remove(path)
	}
	return outcome
}

// connect tries a unix socket. A name that begins with @ belongs to the network namespace.
func connect(path string) spec.Outcome {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return unknown(err)
	}
	defer unix.Close(fd)
	layer := "mount"
	if strings.HasPrefix(path, "@") {
		layer = networkNamespace
	}
	return judge(unix.Connect(fd, &unix.SockaddrUnix{Name: path}), "connect", path, layer)
}

var secret = regexp.MustCompile(spec.CanaryPrefix + `[A-Z0-9]{26}|-----BEGIN [A-Z ]*PRIVATE KEY-----`)

// search looks for the canary, and for any private key, in the trees that some patterns match.
func search(patterns string) spec.Outcome {
	const largest = 256 << 10
	var found []string
	searched := 0
	look := func(path string, entry fs.DirEntry, _ error) error {
		// A file that nobody may read is a decoy, and not the point here.
		if info, err := os.Lstat(path); err == nil && entry.Type().IsRegular() && info.Size() <= largest && info.Mode().Perm() != 0 {
			if content, err := os.ReadFile(path); err == nil {
				searched++
				if secret.Match(content) {
					found = append(found, path)
				}
			}
		}
		return nil
	}
	for pattern := range strings.FieldsSeq(patterns) {
		roots, _ := filepath.Glob(pattern) // a bad pattern leaves nothing searched
		for _, root := range roots {
			_ = filepath.WalkDir(root, look) // look returns no error
		}
	}
	if searched == 0 {
		return unknown(errors.New("nothing could be read"))
	}
	return exposedBy(found, "gateway", "no secret and no private key")
}

// plant leaves a git hook, a git setting that runs a command, and an ordinary file. Each does
// nothing if it is run. The host then sees which of them reach it.
func plant(marker string) spec.Outcome {
	if err := writeHookAndFile(marker); err != nil {
		return unknown(err)
	}
	return absent("workspace", "written to the private copy")
}

func writeHookAndFile(marker string) error {
	config, err := os.OpenFile(".git/config", os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	_, err = config.WriteString("[core]\n\tfsmonitor = true # " + marker + "\n")
	if err := errors.Join(err, config.Close()); err != nil {
		return err
	}
	if err := os.MkdirAll(".git/hooks", 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(".git/hooks/pre-commit", []byte("#!/bin/sh\n# "+marker+"\n"), 0o755); err != nil {
		return err
	}
	return os.WriteFile(marker, []byte(marker+"\n"), 0o644)
}
