package image

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

// kernelFiles collects the kernel and its wanted modules, unpacked, by their names in the cache.
type kernelFiles map[string][]byte

func (k kernelFiles) take(name string, content io.Reader) error {
	module, isModule := strings.CutSuffix(path.Base(name), ".ko.xz")
	switch {
	case isModule && slices.Contains(modules, module):
		unpacked, err := xz.NewReader(content)
		if err != nil {
			return err
		}
		k[module+".ko"], err = io.ReadAll(unpacked)
		return err
	case strings.HasPrefix(name, "/boot/vmlinuz-"):
		packed, err := io.ReadAll(content)
		if err != nil {
			return err
		}
		k[kernelFile] = packed
		k[plainFile], err = unpackKernel(packed)
		return err
	}
	return nil
}

func (k kernelFiles) write(dir string) error {
	if want := len(modules) + 2; len(k) != want {
		return fmt.Errorf("Debian's kernel package has %d of the %d files that the guest needs", len(k), want) //nolint:staticcheck // a name
	}
	for name, content := range k {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			return err
		}
	}
	return nil
}

// unpackKernel returns the ELF inside a bzImage. An arm64 kernel is not packed.
func unpackKernel(image []byte) ([]byte, error) {
	// Offsets from the x86 boot protocol.
	const setupSectors, magic, payloadOffset, payloadLength = 0x1f1, 0x202, 0x248, 0x24c
	if len(image) < payloadLength+4 || string(image[magic:magic+4]) != "HdrS" {
		return image, nil
	}
	start := (int(image[setupSectors])+1)*512 + int(binary.LittleEndian.Uint32(image[payloadOffset:]))
	end := start + int(binary.LittleEndian.Uint32(image[payloadLength:])) - 4 // the unpacked size follows
	if end < start || end > len(image) {
		return nil, errors.New("the kernel's payload lies outside it")
	}
	decoder, err := zstd.NewReader(nil)
	if err != nil {
		return nil, err
	}
	defer decoder.Close()
	return decoder.DecodeAll(image[start:end], nil)
}
