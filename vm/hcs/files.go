package hcs

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/Microsoft/hcsshim/ext4/tar2ext4"

	"atelier/vm"
)

// linksPrefix starts the name of a folder of links.
const linksPrefix = "links-"

// linkFiles gives the machine's files the names that its document uses, and returns their folder
// and paths. HCS tells a disk's format by its extension. Hard links cost no copy.
//
// Each start has a new folder, because a link to an image cannot be removed while any machine has that open.
func linkFiles(config vm.Config) (dir string, paths []string, err error) {
	removeLinks(config.Dir)
	if dir, err = os.MkdirTemp(config.Dir, linksPrefix); err != nil {
		return "", nil, err
	}
	sources := map[string]string{kernelName: config.Kernel, initramfsName: config.Initramfs}
	for _, slot := range config.Disks.Slots() {
		sources[diskName(slot)] = slot.Path
		if slot.ReadOnly {
			if err := ensureFooter(slot.Path); err != nil {
				return "", nil, fmt.Errorf("make a VHD of the %s disk: %w", slot.Name, err)
			}
		}
	}
	for name, source := range sources {
		path := filepath.Join(dir, name)
		if err := os.Link(source, path); err != nil {
			return "", nil, fmt.Errorf("%w; Atelier's state and cache must be on one NTFS drive, as they are under one ATELIER_HOME", err)
		}
		paths = append(paths, path)
	}
	return dir, paths, nil
}

// removeLinks removes what it can of the links in a machine's folder. A later start tries the rest again.
func removeLinks(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), linksPrefix) {
			_ = os.RemoveAll(filepath.Join(dir, entry.Name()))
		}
	}
}

// ensureFooter makes a raw image a fixed VHD as well: the file system in it ends before the footer.
func ensureFooter(path string) error {
	if found, err := hasFooter(path); found || err != nil {
		return err
	}
	return tar2ext4.ConvertFileToVhd(path)
}

func hasFooter(path string) (bool, error) {
	const footerSize, cookie = 512, "conectix"
	image, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer image.Close()
	size, err := image.Seek(0, io.SeekEnd)
	if err != nil {
		return false, err
	}
	found := make([]byte, len(cookie))
	if _, err := image.ReadAt(found, size-footerSize); err != nil {
		return false, err
	}
	// An image is whole blocks, so content that only looks like a footer is not taken for one.
	return size%4096 != 0 && string(found) == cookie, nil
}
