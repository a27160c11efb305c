package socket

import (
	"os"
	"path/filepath"
)

// maxPath is the limit on macOS, which has the lowest.
const maxPath = 103

// ShortDir makes an owner-only folder whose path is short and needs no escaping, whatever TMPDIR says.
func ShortDir() (string, error) { return os.MkdirTemp("/tmp", "atelier-") }

// withLink reaches a folder whose path is too long through a symbolic link.
func withLink(dir, name string, use func(path string) error) error {
	if path := filepath.Join(dir, name); len(path) <= maxPath {
		return use(path)
	}
	short, err := ShortDir()
	if err != nil {
		return err
	}
	defer os.RemoveAll(short)
	link := filepath.Join(short, "to")
	dir, err = filepath.Abs(dir)
	if err != nil {
		return err
	}
	if err := os.Symlink(dir, link); err != nil {
		return err
	}
	return use(filepath.Join(link, name))
}
