//go:build linux

package watch

import (
	"path"
	"slices"
	"strings"
	"unsafe"
)

// record is one event from the kernel, with the text that follows it.
type record struct {
	kernelRecord
	parts [4]string
}

func parseRecord(raw []byte) (r record) {
	header := unsafe.Slice((*byte)(unsafe.Pointer(&r.kernelRecord)), unsafe.Offsetof(r.Data))
	copied := copy(header, raw)
	data := string(raw[copied:])
	for i, size := range r.PartSizes {
		cut := min(int(size), len(data))
		r.parts[i], data = data[:cut], data[cut:]
	}
	return r
}

// reversedPath reads a path that the kernel side wrote innermost name first.
func reversedPath(part string) string {
	names := strings.Split(part, "\x00")
	slices.Reverse(names)
	return path.Join("/", strings.Join(names, "/"))
}

// file returns the call's first or second file. It is not cleaned, because ".." may follow a link.
func (r record) file(which int) string {
	return within(r.parts[2*which], strings.TrimSuffix(r.parts[2*which+1], "\x00"))
}

// within makes a name absolute, given the part with the folder that it starts from.
func within(folder, name string) string {
	if strings.HasPrefix(name, "/") {
		return name
	}
	return reversedPath(folder) + "/" + name
}

func (r record) socket() (socketType int, localPort uint16) {
	return int(r.Other >> 16), uint16(r.Other)
}
