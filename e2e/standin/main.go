//go:build linux

// Standin takes the place of a hypervisor that the tests cannot run. Under the name vfkit or
// firecracker it accepts what that program documents and nothing else, and runs the real guest
// under QEMU's x86 emulation behind that program's sockets. `make stand-ins` builds it.
package main

import (
	"log"
	"os"
	"path/filepath"
)

func main() {
	name, args := filepath.Base(os.Args[0]), os.Args[1:]
	log.SetFlags(0)
	log.SetPrefix(name + " (stand-in): ")
	check(os.Setenv("PATH", "/usr/local/bin:/usr/bin:/bin")) // a back end passes none on
	switch name {
	case "vfkit":
		vfkit(args)
	case "firecracker":
		serveFromInside(args)
	case "bwrap":
		firecracker(runBubblewrap(args))
	default:
		log.Fatal("there is no stand-in of that name")
	}
}

// check ends the program, and so the machine, at the first thing that is wrong.
func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func require(holds bool, format string, args ...any) {
	if !holds {
		log.Fatalf(format, args...)
	}
}
