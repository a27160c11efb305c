// Package install says how to get a program on this host, with its own package manager.
package install

import (
	_ "embed"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"atelier/vm"
)

// Need is something that a package may provide.
type Need struct {
	row   string // in packages.txt
	title string // for a system that has no such package
}

// What Atelier may need of its host.
var (
	QEMU       = Need{"qemu-" + vm.GuestArch, "QEMU's system emulator for " + vm.GuestArch}
	Bubblewrap = Need{"bubblewrap", "bubblewrap"}
	Git        = Need{"git", "git"}
	Go         = Need{"go", "Go"}
	Mmdebstrap = Need{"mmdebstrap", "mmdebstrap"}
	IDMapper   = Need{"newuidmap", "newuidmap and newgidmap"}
	DebianKeys = Need{"debian-keys", "Debian's archive keyring"}
	Podman     = Need{"podman", "Podman"}
)

// System is the names that an operating system goes by, the most exact first.
type System []string

// Host returns the system that this program runs on.
func Host() System {
	if runtime.GOOS != "linux" {
		return System{runtime.GOOS}
	}
	release, _ := os.ReadFile("/etc/os-release") // without it the system is unknown
	return distribution(string(release))
}

func distribution(osRelease string) System {
	var names System
	for _, key := range []string{"ID", "ID_LIKE"} {
		if found := regexp.MustCompile(`(?m)^` + key + `=["']?([^"'\n]*)`).FindStringSubmatch(osRelease); found != nil {
			names = append(names, strings.Fields(found[1])...)
		}
	}
	return names
}

// Has reports whether the system is known to have a package for need.
func (s System) Has(need Need) bool { return s.cell(need.row) != "" }

// Advice says what to do to get need, as a clause such as "run `sudo dnf install git`".
func (s System) Advice(need Need) string {
	if !s.Has(need) {
		return "install " + need.title
	}
	return "run `" + s.cell("command") + " " + s.cell(need.row) + "`"
}

// Advice is that for the host.
func Advice(need Need) string { return Host().Advice(need) }

// cell returns the system's entry in a row of the table, or "" if it has none.
func (s System) cell(name string) string {
	for _, system := range s {
		column := slices.IndexFunc(row("system"), func(names string) bool { return slices.Contains(strings.Fields(names), system) })
		if column >= 0 {
			return strings.TrimPrefix(row(name)[column], "-")
		}
	}
	return ""
}

//go:embed packages.txt
var table string

// row returns the entries of the row with that name, one for each system.
func row(name string) []string {
	for line := range strings.Lines(table) {
		cells := strings.Split(line, "|")
		for i := range cells {
			cells[i] = strings.TrimSpace(cells[i])
		}
		if cells[0] == name {
			return cells[1:]
		}
	}
	return nil
}
