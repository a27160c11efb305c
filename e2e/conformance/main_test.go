// Package conformance holds every back end to what vm.Machine promises, with the real guest.
//
//	go test -v ./e2e/conformance -vmm NAME
//
// tests the real hypervisor of that name. With no name it tests the system's usual one, and on
// x86 Linux also the others against their stand-ins.
package conformance

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"runtime"
	"testing"

	"atelier/sessions/config"
	"atelier/vm"
	"atelier/vm/backends"
	"atelier/vm/image"
)

var (
	vmm = flag.String("vmm", "", "test only this real hypervisor")
	// subjects are the back ends under test.
	subjects []vm.Backend
	images   image.Set
)

func TestMain(m *testing.M) {
	flag.Parse()
	dir, err := os.MkdirTemp("", "atelier-stand-ins-")
	if err == nil {
		defer os.RemoveAll(dir)
		err = prepare(dir)
	}
	if err != nil {
		panic(err)
	}
	m.Run()
}

func prepare(standIns string) error {
	backend, err1 := backends.Choose(*vmm)
	dirs, err2 := config.Locate()
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	subjects = []vm.Backend{backend}
	if *vmm == "" && runtime.GOOS == "linux" {
		if err := os.Setenv("ATELIER_ACCEL", cmp.Or(os.Getenv("ATELIER_ACCEL"), "tcg")); err != nil {
			return err
		}
		if vm.GuestArch == "amd64" && runtime.GOARCH == "amd64" {
			if output, err := exec.Command("make", "-C", "../..", "stand-ins", "STAND_INS="+standIns).CombinedOutput(); err != nil {
				return fmt.Errorf("make stand-ins: %w\n%s", err, output)
			}
			subjects, err1 = backends.All, os.Setenv("PATH", standIns+":"+os.Getenv("PATH"))
		}
	}
	images, err2 = image.Ensure(context.Background(), dirs.ImageCache(), func(step string) { log.Print(step) })
	return errors.Join(err1, err2)
}

// forEach runs a test against each back end.
func forEach(t *testing.T, test func(*rig)) {
	for _, backend := range subjects {
		t.Run(backend.Name, func(t *testing.T) {
			t.Parallel()
			test(newRig(t, backend, t.TempDir()))
		})
	}
}
