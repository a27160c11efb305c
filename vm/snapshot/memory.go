//go:build linux

package snapshot

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// A snapshot's memory is the pages that are not all zeros, end to end, and an index of their runs.
const (
	memoryFile = "memory"
	indexFile  = "index"
	pageSize   = 4096
	maxRun     = 1 << 20
)

type run struct {
	Address   int64
	Size, Sum uint32
}

// ErrDamaged means that a snapshot's files are not as they were written.
var ErrDamaged = errors.New("the snapshot is damaged")

func checksum(data []byte) uint32 { return crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)) }

// WriteFile stores a small file of a snapshot with its checksum.
func WriteFile(dir, name string, content []byte) error {
	return os.WriteFile(filepath.Join(dir, name), binary.LittleEndian.AppendUint32(content, checksum(content)), 0o600)
}

// ReadFile returns what WriteFile stored.
func ReadFile(dir, name string) ([]byte, error) {
	content, err := os.ReadFile(filepath.Join(dir, name))
	end := len(content) - crc32.Size
	if end < 0 || checksum(content[:end]) != binary.LittleEndian.Uint32(content[end:]) {
		return nil, errors.Join(ErrDamaged, err)
	}
	return content[:end], nil
}

// SaveMemory writes a stopped guest's memory to dir.
func SaveMemory(dir string, ram *os.File) error {
	file, err := os.OpenFile(filepath.Join(dir, memoryFile), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	out := bufio.NewWriterSize(file, maxRun)
	page, zeros := make([]byte, pageSize), make([]byte, pageSize)
	var runs []run
	for address := int64(0); ; address += pageSize {
		address, err = ram.Seek(address, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) {
			break
		}
		if err != nil {
			return err
		}
		if _, err := io.ReadFull(ram, page); err != nil {
			return err
		}
		if bytes.Equal(page, zeros) {
			continue
		}
		if n := len(runs) - 1; n < 0 || runs[n].Address+int64(runs[n].Size) != address || runs[n].Size == maxRun {
			runs = append(runs, run{Address: address})
		}
		last := &runs[len(runs)-1]
		last.Size += pageSize
		last.Sum = crc32.Update(last.Sum, crc32.MakeTable(crc32.Castagnoli), page)
		_, _ = out.Write(page) // Flush reports it
	}
	if err := out.Flush(); err != nil {
		return err
	}
	if err := file.Close(); err != nil {
		return err
	}
	index, err := binary.Append(nil, binary.LittleEndian, runs)
	if err != nil {
		return err
	}
	return WriteFile(dir, indexFile, index)
}

// LoadMemory checks a snapshot's memory and copies it into a guest's, which must be blank.
func LoadMemory(dir string, ram *os.File) error {
	index, err := ReadFile(dir, indexFile)
	if err != nil {
		return err
	}
	runs := make([]run, len(index)/binary.Size(run{}))
	if _, err := binary.Decode(index, binary.LittleEndian, runs); err != nil {
		return err
	}
	size := 0
	for _, r := range runs {
		size += int(r.Size)
	}
	file, err := os.Open(filepath.Join(dir, memoryFile))
	if err != nil {
		return err
	}
	defer file.Close()
	pages, err := unix.Mmap(int(file.Fd()), 0, size, unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return err
	}
	defer unix.Munmap(pages) //nolint:errcheck // it is mapped
	// The kernel lets one thread at a time write to a file in memory, so a second would only spin.
	var work errgroup.Group
	work.Go(func() error {
		return eachRun(pages, runs, func(r run, data []byte) error {
			_, err := ram.WriteAt(data, r.Address)
			return err
		})
	})
	verifyErr := eachRun(pages, runs, verify)
	copyErr := work.Wait()
	return cmp.Or(verifyErr, copyErr)
}

func verify(r run, data []byte) error {
	if checksum(data) != r.Sum {
		return ErrDamaged
	}
	return nil
}

func eachRun(pages []byte, runs []run, use func(run, []byte) error) (err error) {
	// A file that was cut short faults.
	debug.SetPanicOnFault(true)
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("%w: %v", ErrDamaged, fault)
		}
	}()
	for _, r := range runs {
		if err := use(r, pages[:r.Size]); err != nil {
			return err
		}
		pages = pages[r.Size:]
	}
	return nil
}
