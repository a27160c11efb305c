package config

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"

	"github.com/pbnjay/memory"
)

const (
	minMemory, maxDefaultMemory = 512 << 20, 4 << 30
	maxDefaultCPUs              = 8
)

// Shape returns the processors and memory of a VM: as set, or else what fits the host.
func (s Settings) Shape() (cpus, memoryMiB int, err error) {
	size := cmp.Or(int64(s.Memory), min(max(int64(memory.TotalMemory()/2), minMemory), maxDefaultMemory))
	cpus = cmp.Or(s.CPUs, min(runtime.NumCPU(), maxDefaultCPUs))
	switch {
	case size < minMemory:
		err = errors.New(`the VM needs more memory than the settings give it; set memory = "512M" or more`)
	case cpus < 1 || cpus > 255:
		err = fmt.Errorf("the settings ask for %d processors; set cpus between 1 and 255", cpus)
	}
	return cpus, int(size>>20) &^ 1, err
}
