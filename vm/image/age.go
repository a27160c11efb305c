package image

import (
	"os"
	"path/filepath"
	"regexp"
	"time"

	"atelier/vm"
)

// MaxKernelAge is when a kernel counts as old. Debian updates its own about that often.
const MaxKernelAge = 30 * 24 * time.Hour

// KernelAge is how long ago the guest's kernel was Debian's newest. With none built it is zero.
func KernelAge(cache string) time.Duration {
	system, _ := diskEntries(cache, vm.GuestArch)
	info, err := os.Stat(filepath.Join(system.dir, kernelFile))
	if err != nil {
		return 0
	}
	return time.Since(info.ModTime())
}

var banner = regexp.MustCompile(`Linux version (\d\S+)`)

// KernelVersion reads the version from the guest's kernel. With none built it is "".
func KernelVersion(cache string) string {
	system, _ := diskEntries(cache, vm.GuestArch)
	kernel, _ := os.ReadFile(filepath.Join(system.dir, plainFile))
	if match := banner.FindSubmatch(kernel); match != nil {
		return string(match[1])
	}
	return ""
}
