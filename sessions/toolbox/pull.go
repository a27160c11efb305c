package toolbox

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/klauspost/compress/gzip"
	"github.com/natefinch/atomic"

	"atelier/sessions/lazy"
)

var guestPlatform = v1.Platform{OS: "linux", Architecture: runtime.GOARCH}

// stamp changes when an archive is replaced.
func stamp(reference string) string {
	if !filepath.IsAbs(reference) {
		return ""
	}
	info, err := os.Stat(reference)
	if err == nil && info.IsDir() {
		info, err = os.Stat(filepath.Join(reference, "index.json"))
	}
	if err != nil {
		return "missing"
	}
	return fmt.Sprint(info.Size(), info.ModTime().UnixNano())
}

// withImage opens an image that the guest can run.
func (b Builder) withImage(ctx context.Context, reference string, out *disk, use func(v1.Image, v1.Config) error) (err error) {
	var source v1.Image
	if filepath.IsAbs(reference) {
		b.Progress("unpacking " + filepath.Base(reference))
		temp, tempErr := os.MkdirTemp(filepath.Dir(out.file.Name()), "")
		if tempErr != nil {
			return tempErr
		}
		defer os.RemoveAll(temp)
		source, err = openArchive(reference, temp)
	} else {
		source, err = b.pull(ctx, reference)
	}
	if err != nil {
		return err
	}
	settings, err := source.ConfigFile()
	if err != nil {
		return err
	}
	if is := settings.Platform(); is != nil && !is.Satisfies(guestPlatform) {
		return fmt.Errorf("it is for %.40s, and the guest runs %s", is, guestPlatform)
	}
	return use(source, settings.Config)
}

func (b Builder) pull(ctx context.Context, reference string) (v1.Image, error) {
	if b.Offline {
		return nil, errOffline
	}
	parsed, err := name.ParseReference(reference)
	if err == nil && b.Mirror != "" && parsed.Context().RegistryStr() == name.DefaultRegistry {
		parsed, err = name.ParseReference(b.Mirror + strings.TrimPrefix(parsed.Name(), name.DefaultRegistry))
	}
	if err != nil {
		return nil, fmt.Errorf("%w; write NAME:TAG, or a path that begins with ./ or ends in .tar", err)
	}
	b.Progress("pulling " + reference)
	return remote.Image(parsed, remote.WithContext(ctx), remote.WithPlatform(guestPlatform), remote.WithAuthFromKeychain(authn.DefaultKeychain))
}

// openArchive takes what `docker save` writes, and an OCI layout as a folder or an archive.
func openArchive(file, temp string) (v1.Image, error) {
	info, err := os.Stat(file)
	if err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return openTar(file) }
	if !info.IsDir() {
		if _, err := tarball.LoadManifest(open); err == nil {
			return tarball.Image(open, nil)
		}
		if err := copyLayout(open, temp); err != nil {
			return nil, fmt.Errorf("it is neither a Docker nor an OCI archive: %w", err)
		}
		file = temp
	}
	index, err := layout.ImageIndexFromPath(file)
	if err != nil {
		return nil, err
	}
	return imageForGuest(index)
}

// imageForGuest looks through an index, and a few levels of those inside it.
func imageForGuest(index v1.ImageIndex) (v1.Image, error) {
	fits := func(d v1.Descriptor) bool { return d.Platform == nil || d.Platform.Satisfies(guestPlatform) }
	for range 4 {
		images, err := partial.FindImages(index, fits)
		if err != nil {
			return nil, err
		}
		if len(images) > 0 {
			return images[0], nil
		}
		inner, err := partial.FindIndexes(index, fits)
		if err != nil {
			return nil, err
		}
		if len(inner) == 0 {
			break
		}
		index = inner[0]
	}
	return nil, fmt.Errorf("it has no image for %s", guestPlatform)
}

func openTar(name string) (io.ReadCloser, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	buffered := bufio.NewReaderSize(file, 1<<20)
	if magic, _ := buffered.Peek(2); string(magic) != "\x1f\x8b" {
		_, err = file.Seek(0, io.SeekStart)
		return file, err
	}
	unpacked, err := gzip.NewReader(buffered)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return struct {
		io.Reader
		io.Closer
	}{unpacked, file}, nil
}

var layoutFile = lazy.Regexp(`^(index\.json|blobs/sha256/[0-9a-f]{64})$`)

// copyLayout writes only files that a layout can have, and so no name of the archive's choosing.
func copyLayout(open tarball.Opener, dir string) error {
	archive, err := open()
	if err != nil {
		return err
	}
	defer archive.Close()
	if err := os.MkdirAll(filepath.Join(dir, "blobs", "sha256"), 0o700); err != nil {
		return err
	}
	files := tar.NewReader(io.LimitReader(archive, MaxBytes))
	room := int64(MaxBytes)
	for {
		file, err := files.Next()
		if err == io.EOF {
			_, err = os.Stat(filepath.Join(dir, "index.json"))
			return err
		}
		if err != nil {
			return err
		}
		name := path.Clean(file.Name)
		if !layoutFile().MatchString(name) {
			continue
		}
		room -= max(file.Size, MaxBytes/MaxEntries)
		if room < 0 {
			return fmt.Errorf("it is larger than %d GiB", MaxBytes>>30)
		}
		if err := atomic.WriteFile(filepath.Join(dir, name), files); err != nil {
			return err
		}
	}
}
