package image

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"atelier/vm"
	"atelier/vm/install"
)

// ArchiveKeyring has the keys with which this host's mmdebstrap checks Debian's packages.
const ArchiveKeyring = "/usr/share/keyrings/debian-archive-keyring.gpg"

// sharedTemp is open to mmdebstrap, which in its namespace is another user and may not enter the caller's folders.
const sharedTemp = "/var/tmp"

func useSharedFolders(cmd *exec.Cmd) {
	cmd.Dir = "/"
	cmd.Env = append(os.Environ(), "TMPDIR="+sharedTemp)
}

// trustedKeys makes a folder for --keyring, which the caller removes. Without that option mmdebstrap
// needs gpg on any host but Debian. A file would also do, but apt 3 deprecates the setting for one.
func trustedKeys(keyring string) (string, error) {
	if _, err := os.Stat(keyring); err != nil {
		return "", fmt.Errorf("cannot check Debian's packages: %w; %s", err, install.Advice(install.DebianKeys))
	}
	dir, err := os.MkdirTemp(sharedTemp, "atelier-keys-")
	if err != nil {
		return "", err
	}
	err = os.Symlink(keyring, filepath.Join(dir, "debian.gpg"))
	if err == nil {
		err = os.Chmod(dir, 0o755)
	}
	if err != nil {
		return "", errors.Join(err, os.RemoveAll(dir))
	}
	return dir, nil
}

// TryNamespaces has this host's mmdebstrap make the namespaces that it builds in. Only mmdebstrap
// itself can tell, because AppArmor grants them to each program by its path.
func TryNamespaces(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	var output vm.Tail
	cmd := exec.CommandContext(ctx, "mmdebstrap", "--unshare-helper", "true")
	useSharedFolders(cmd)
	cmd.Stdout, cmd.Stderr = &output, &output
	cmd.WaitDelay = time.Second
	if err := cmd.Run(); err != nil {
		return vm.WithOutput(fmt.Errorf("mmdebstrap cannot use them: %w", err), output.String())
	}
	return nil
}
