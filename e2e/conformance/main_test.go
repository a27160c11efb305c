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
	if testing.Short() {
		m.Run() // forEach skips every test
		return
	}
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
	backend, err := backends.Choose(*vmm)
	if err != nil {
		return err
	}
	subjects = []vm.Backend{backend}
	if *vmm == "" && runtime.GOOS == "linux" {
		if err := os.Setenv("ATELIER_ACCEL", cmp.Or(os.Getenv("ATELIER_ACCEL"), "tcg")); err != nil {
			return err
		}
		if err := addStandIns(standIns); err != nil {
			return err
		}
	}
	dirs, err := config.Locate()
	if err != nil {
		return err
	}
	images, err = image.Ensure(context.Background(), dirs.ImageCache(), func(step string) { log.Print(step) })
	return err
}

// addStandIns builds the stand-ins in dir, on the one processor that they run on.
func addStandIns(dir string) error {
	if vm.GuestArch != "amd64" || runtime.GOARCH != "amd64" {
		return nil
	}
	if output, err := exec.Command("make", "-C", "../..", "stand-ins", "STAND_INS="+dir).CombinedOutput(); err != nil {
		return fmt.Errorf("make stand-ins: %w\n%s", err, output)
	}
	subjects = backends.All
	return os.Setenv("PATH", dir+":"+os.Getenv("PATH"))
}

// forEach runs a test against each back end.
func forEach(t *testing.T, test func(*rig)) {
	if testing.Short() {
		t.Skip("it boots a VM")
	}
	for _, backend := range subjects {
		t.Run(backend.Name, func(t *testing.T) {
			t.Parallel()
			test(newRig(t, backend, t.TempDir()))
		})
	}
}
