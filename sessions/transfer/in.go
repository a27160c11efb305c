package transfer

import (
	"archive/tar"
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"atelier/sessions/workspace"
	"atelier/sessions/workspace/guard"
)

// unpack first says whether the destination is a folder, on which the archive's names depend.
const unpack = `if [ -d "$1" ]; then cd "$1"; printf d
elif [ -n "$3" ]; then echo "there is no folder $1" >&2; exit 1
elif [ -d "${1%/*}/" ]; then cd "${1%/*}/"; printf n
else echo "there is no folder ${1%/*}" >&2; exit 1; fi
exec tar "$2" -`

func (c *Copy) copyIn() error {
	source := resolveAbove(c.Host)
	if c.Contents {
		source = resolve(c.Host)
	}
	info, err := os.Lstat(source)
	switch link := c.linkOutOfProject(c.Host); {
	case err != nil:
		return fmt.Errorf("cannot copy %s: %w", c.Host, errors.Unwrap(err))
	case link != "":
		return fmt.Errorf("%s is a link that leads out of the project; name %s if you mean that", link, resolve(link))
	case info.Mode()&fs.ModeSymlink != 0:
		return fmt.Errorf("%s is a link; name %s if you mean that", c.Host, resolve(source))
	case c.isPrivate(source):
		return fmt.Errorf("nothing is copied from %s: %s", source, ownFiles)
	case info.IsDir() && workspace.CheckFolder(source) != nil:
		return fmt.Errorf("%s would hand over your whole home folder; name a folder in it", source)
	}
	flags, needsFolder := "-xkf", ""
	if c.Force {
		flags = "-xf"
	}
	if c.IntoFolder && !info.IsDir() {
		needsFolder = "yes"
	}
	err = c.Run(script(unpack, c.cagePath(), flags, needsFolder), func(input io.Writer, output io.Reader) error {
		var answer [1]byte
		if _, err := io.ReadFull(output, answer[:]); err != nil {
			return err
		}
		top := path.Base(c.cagePath())
		if answer[0] == 'd' && c.Contents {
			top = "."
		} else if answer[0] == 'd' {
			top = filepath.Base(source)
		}
		return c.send(input, source, top)
	})
	// tar has one exit code for every failure, so only its words can tell.
	if err != nil && !c.Force && strings.Contains(err.Error(), "File exists") {
		return fmt.Errorf("%w\nFiles that exist were kept; --force replaces them", err)
	}
	return err
}

// send writes an archive of source under the name top. It follows no link.
func (c *Copy) send(to io.Writer, source, top string) error {
	buffered := bufio.NewWriterSize(to, 256<<10)
	archive := tar.NewWriter(buffered)
	entries := 0
	err := filepath.WalkDir(source, func(file string, found fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := found.Info()
		if err != nil {
			return err
		}
		below, _ := filepath.Rel(source, file) // the walk stays in source
		name := path.Join(top, filepath.ToSlash(below))
		if exceedsLimits(name, info.Size(), entries, c.done.Bytes) {
			return errTooMuch
		}
		entries++
		header := &tar.Header{Name: "./" + name, Mode: int64(info.Mode().Perm() | 0o600), ModTime: info.ModTime()}
		switch {
		case info.IsDir() && c.isPrivate(file):
			c.leaveOut(file, ownFiles, false)
			return fs.SkipDir
		case info.IsDir() && name == ".":
			return nil // the cage's folder keeps its mode
		case info.IsDir():
			header.Typeflag, header.Mode = tar.TypeDir, header.Mode|0o700
		case info.Mode()&fs.ModeSymlink != 0:
			target, err := os.Readlink(file)
			if err != nil {
				return err
			}
			header.Typeflag, header.Linkname = tar.TypeSymlink, filepath.ToSlash(target)
			c.done.Files++
		case info.Mode().IsRegular():
			header.Size = info.Size()
			return c.sendFile(archive, header, file, source)
		default:
			c.leaveOut(file, "it is neither a file nor a folder", false)
			return nil
		}
		return archive.WriteHeader(header)
	})
	if err == nil {
		err = archive.Close()
	}
	if err != nil {
		return err
	}
	return buffered.Flush()
}

// sendFile holds what looks secret, unless it is the source itself or the user has said yes to it.
func (c *Copy) sendFile(archive *tar.Writer, header *tar.Header, name, source string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	start, err := io.ReadAll(io.LimitReader(file, guard.SniffSize))
	if err != nil {
		return err
	}
	named := name == source || slices.ContainsFunc(c.Yes, func(yes string) bool { return under(name, yes) })
	inSource, _ := filepath.Rel(filepath.Dir(source), name) // a folder's name can mark its files as secret
	if !named && guard.LooksSecret(filepath.ToSlash(inSource), start) {
		c.leaveOut(name, "it looks secret", true)
		return nil
	}
	if runtime.GOOS == "windows" && bytes.HasPrefix(start, []byte("#!")) {
		header.Mode |= 0o111 // Windows has no such bit
	}
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	c.done.Files++
	sent, err := io.CopyN(archive, io.MultiReader(bytes.NewReader(start), file), header.Size)
	c.done.Bytes += sent
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("%s changed while it was being copied", name)
	}
	return err
}
