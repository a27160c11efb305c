package image

import (
	"archive/tar"
	"bufio"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/erofs/go-erofs"

	"atelier/vm"
)

// filter says whether a file of the root goes on the disk. It may read a file that does not.
type filter func(file *tar.Header, content io.Reader) (keep bool, err error)

// buildDisk has mmdebstrap make a root from signed packages, and writes it to dir as a disk.
func buildDisk(ctx context.Context, r recipe, arch, dir string, progress Progress, emptyDirs []string, keep filter) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	builder, err := findBuilder(ctx, arch)
	if err != nil {
		return err
	}
	local := builder[0] == "mmdebstrap"
	if local {
		keys, err := trustedKeys(ArchiveKeyring)
		if err != nil {
			return err
		}
		defer os.RemoveAll(keys)
		builder = append(builder, "--keyring="+keys)
	}
	argv := append(builder, "--format=tar", "--variant="+r.variant, "--architectures="+arch, "--include="+strings.Join(r.packages, ","), suite, "-")
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	if local {
		useSharedFolders(cmd)
	}
	interruptWholeGroup(cmd)
	cmd.WaitDelay = time.Minute
	archive, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	messages, err := cmd.StderrPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("build the %s image: %w; `atelier doctor` says what is missing", r.name, err)
	}
	var tail vm.Tail
	relayed := make(chan struct{})
	go func() {
		defer close(relayed)
		for lines := bufio.NewScanner(io.TeeReader(messages, &tail)); lines.Scan(); {
			if step, found := strings.CutPrefix(lines.Text(), "I: "); found && strings.HasSuffix(step, "...") && !strings.Contains(step, "/") {
				progress(r.name + " image: " + strings.TrimSuffix(step, "..."))
			}
		}
	}()
	digest := sha256.New()
	err = writeDisk(io.TeeReader(archive, digest), dir, emptyDirs, keep)
	if err != nil {
		cancel()
	}
	_, _ = io.Copy(io.Discard, archive)
	<-relayed
	if err = errors.Join(err, cmd.Wait()); err != nil {
		return fmt.Errorf("build the %s image: %w\n%s\n`atelier doctor` checks what the build needs", r.name, err, &tail)
	}
	return os.WriteFile(filepath.Join(dir, digestFile), fmt.Appendf(nil, "%x\n", digest.Sum(nil)), 0o600)
}

// writeDisk turns a tar stream into an uncompressed EROFS image, which an emulated guest reads
// fastest. All belongs to root, and nothing is setuid or a device.
func writeDisk(archive io.Reader, dir string, emptyDirs []string, keep filter) error {
	out, err := os.Create(filepath.Join(dir, diskFile))
	if err != nil {
		return err
	}
	defer out.Close()
	disk := erofs.Create(out, erofs.WithTempDir(dir))
	for files := tar.NewReader(bufio.NewReaderSize(archive, 1<<20)); ; {
		file, err := files.Next()
		if err == io.EOF {
			break
		}
		if err != nil {
			return err
		}
		file.Name = path.Join("/", file.Name)
		wanted, err := keep(file, files)
		if wanted && err == nil {
			err = addFile(disk, file, files)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", file.Name, err)
		}
	}
	for _, name := range emptyDirs {
		if err := disk.Mkdir(name, 0o755); err != nil {
			return err
		}
	}
	if err := disk.Close(); err != nil {
		return err
	}
	return out.Close()
}

func addFile(disk *erofs.Writer, file *tar.Header, content io.Reader) (err error) {
	mode := file.FileInfo().Mode().Perm()
	switch file.Typeflag {
	case tar.TypeDir:
		err = disk.Mkdir(file.Name, mode)
	case tar.TypeSymlink:
		err = disk.Symlink(file.Linkname, file.Name)
	case tar.TypeLink:
		// The writer has no hard links, and Debian has only a handful.
		err = addCopy(disk, file.Name, mode, path.Join("/", file.Linkname))
	case tar.TypeReg:
		err = addContent(disk, file.Name, mode, content)
	default:
		return nil
	}
	if err != nil {
		return err
	}
	// Python trusts its compiled files only while their sources keep their times.
	return disk.Chtimes(file.Name, file.ModTime, file.ModTime)
}

func addCopy(disk *erofs.Writer, name string, mode fs.FileMode, from string) error {
	original, err := disk.Open(from)
	if err != nil {
		return err
	}
	defer original.Close()
	return addContent(disk, name, mode, original)
}

func addContent(disk *erofs.Writer, name string, mode fs.FileMode, content io.Reader) error {
	created, err := disk.Create(name)
	if err != nil {
		return err
	}
	if _, err := created.ReadFrom(content); err != nil {
		return errors.Join(err, created.Close())
	}
	return errors.Join(created.Chmod(mode), created.Close())
}
