//go:build linux

package guest

import (
	"errors"
	"io/fs"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAFolderThatIsAlreadyThereIsNotGivenToTheCage(t *testing.T) {
	dir := t.TempDir()
	root, err := os.OpenRoot(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	if err := root.Mkdir("taken", 0o700); err != nil {
		t.Fatal(err)
	}
	// For a user other than root a change of owner fails, and would show in the error.
	if _, err := createInNewFolder(root, "taken/file"); !errors.Is(err, fs.ErrExist) || errors.Is(err, fs.ErrPermission) {
		t.Errorf("got %v", err)
	}
	var status unix.Stat_t
	if err := unix.Stat(dir+"/taken", &status); err != nil || int(status.Uid) != os.Getuid() {
		t.Errorf("the folder belongs to %d: %v", status.Uid, err)
	}
}
