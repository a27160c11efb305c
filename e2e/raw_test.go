//go:build linux

package e2e

import (
	"bytes"
	"context"
	endian "encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/cavaliergopher/cpio"

	"atelier/sessions/config"
	"atelier/vm"
	"atelier/vm/image"
	"atelier/vm/qemu"
)

// rawGuest describes a machine of the default shape whose init is ./rawguest.
func (p *project) rawGuest() (machine vm.Config) {
	p.Helper()
	images, err := image.Ensure(context.Background(), imageCache, func(string) {})
	p.check(err)
	machine.Dir, machine.Kernel = p.TempDir(), images.PlainKernel
	machine.CPUs, machine.MemoryMiB, err = config.Settings{}.Shape()
	p.check(err)
	machine.Accelerator, err = vm.ChooseAccelerator()
	p.check(err)

	files := map[string]string{"init": p.buildForGuest("rawguest", machine.Dir)}
	for order, module := range image.ModulesFor("linux") {
		if strings.Contains(module, "vsock") {
			files[fmt.Sprintf("%02d.ko", order)] = filepath.Join(filepath.Dir(images.System), module+".ko")
		}
	}
	var initramfs bytes.Buffer
	archive := cpio.NewWriter(&initramfs)
	for name, source := range files {
		content, err := os.ReadFile(source)
		p.check(errors.Join(err, archive.WriteHeader(&cpio.Header{Name: name, Mode: cpio.TypeReg | 0o555, Size: int64(len(content))})))
		_, err = archive.Write(content)
		p.check(err)
	}
	machine.Initramfs = filepath.Join(machine.Dir, "initramfs")
	p.check(errors.Join(archive.Close(), os.WriteFile(machine.Initramfs, initramfs.Bytes(), 0o600)))
	return machine
}

// rawVsock times a stream into a guest and one out of it, with no protocol and no cage.
func (p *project) rawVsock(size int64) (in, out time.Duration) {
	p.Helper()
	machine, err := qemu.New(p.rawGuest())
	p.check(err)
	defer machine.Stop()
	p.check(machine.Start(p.Context()))
	p.eventually("the raw guest listens", func() bool { return strings.Contains(machine.Console(), "raw-listens") })
	stream := func(in, out int64) func() time.Duration {
		return func() time.Duration {
			conn, err := machine.Dial(p.Context(), 1)
			p.check(err)
			defer conn.Close()
			return timed(func() {
				p.check(endian.Write(conn, endian.BigEndian, []int64{in, out}))
				p.equal(pour(conn, io.LimitReader(blank{}, in)), in)
				p.equal(pour(io.Discard, conn), out)
			})
		}
	}
	times := medians(3, stream(size, 0), stream(0, size))
	return times[0], times[1]
}

// blank reads as endless bytes, at no cost.
type blank struct{}

func (blank) Read(p []byte) (int, error) { return len(p), nil }

// pour copies in large pieces, and says how much.
func pour(to io.Writer, from io.Reader) int64 {
	n, _ := io.CopyBuffer(struct{ io.Writer }{to}, struct{ io.Reader }{from}, make([]byte, 256<<10))
	return n
}
