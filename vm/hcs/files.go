package hcs

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/Microsoft/hcsshim/ext4/tar2ext4"

	"atelier/vm"
)

// linkFiles gives the machine's files the names that its document uses, and returns their paths.
// HCS tells a disk's format by its extension. Hard links cost no copy.
func linkFiles(config vm.Config) (paths []string, err error) {
	sources := map[string]string{kernelName: config.Kernel, initramfsName: config.Initramfs}
	for _, slot := range config.Disks.Slots() {
		sources[diskName(slot)] = slot.Path
		if slot.ReadOnly {
			if err := ensureFooter(slot.Path); err != nil {
				return nil, fmt.Errorf("make a VHD of the %s disk: %w", slot.Name, err)
			}
		}
	}
	for name, source := range sources {
		path := filepath.Join(config.Dir, name)
		_ = os.Remove(path)
		if err := os.Link(source, path); err != nil {
			return paths, fmt.Errorf("%w; Atelier's state and cache must be on one NTFS drive, as they are under one ATELIER_HOME", err)
		}
		paths = append(paths, path)
	}
	return paths, nil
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
