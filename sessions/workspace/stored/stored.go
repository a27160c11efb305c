// Package stored reads and writes the files in which a project's workspaces are kept.
//
// A file is the line "atelier workspace VERSION" and one CBOR value. Its keys are the `cbor` tags
// of the structs, so a field can be renamed freely, and ../testdata/format.txt lists them all.
// Strings are stored as bytes, because file names need not be UTF-8.
package stored

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"sync"

	"github.com/fxamacker/cbor/v2"
	"github.com/natefinch/atomic"
)

// Version is the format that is written.
const Version = 2

const header = "atelier workspace %d\n"

var (
	encoder = sync.OnceValues(cbor.EncOptions{String: cbor.StringToByteString, Time: cbor.TimeRFC3339Nano, NilContainers: cbor.NilContainerAsEmpty}.EncMode)
	// An unknown key is an error: to pass over it would drop somebody's work in silence.
	decoder = sync.OnceValues(cbor.DecOptions{
		ByteStringToString: cbor.ByteStringToStringAllowed, ByteStringToTime: cbor.ByteStringToTimeAllowed,
		ExtraReturnErrors: cbor.ExtraDecErrorUnknownField,
		FieldNameMatching: cbor.FieldNameMatchingCaseSensitive, MaxArrayElements: math.MaxInt32, MaxMapPairs: math.MaxInt32,
	}.DecMode)
)

func encode(value any) ([]byte, error) {
	mode, err := encoder()
	if err != nil {
		return nil, err
	}
	return mode.Marshal(value)
}

func decode(body []byte, value any) error {
	mode, err := decoder()
	if err != nil {
		return err
	}
	return mode.Unmarshal(body, value)
}

// Copy fills a new value with all that would be stored of another.
func Copy(into, from any) error {
	body, err := encode(from)
	if err != nil {
		return err
	}
	return decode(body, into)
}

// Write replaces a file, whole and durably.
func Write(path string, value any) error {
	body, err := encode(value)
	if err != nil {
		return err
	}
	if err := atomic.WriteFile(path, bytes.NewReader(append(fmt.Appendf(nil, header, Version), body...))); err != nil {
		return err
	}
	// Not every system can sync a folder.
	if folder, err := os.Open(filepath.Dir(path)); err == nil {
		_ = folder.Sync()
		_ = folder.Close()
	}
	return nil
}

// Read reads a file of any released version, and returns which that was.
func Read(path string, value any) (version int, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return 0, err
	}
	in := bytes.NewBuffer(data)
	_, err = fmt.Fscanf(in, header, &version)
	if version > Version {
		return 0, fmt.Errorf("%s was written by a newer Atelier (format %d, and this one reads %d); update Atelier", path, version, Version)
	}
	body := in.Bytes()
	if err == nil && version == 1 {
		body, err = upgradeFromV1(filepath.Base(path), body)
	}
	if err == nil {
		err = decode(body, value)
	}
	if err != nil {
		return 0, fmt.Errorf("%s is damaged (%w); restore it from a backup, or move its folder away to start afresh", path, err)
	}
	return version, nil
}
