//go:build linux

package cage

import (
	"errors"
	"fmt"
	"os"
	"path"
	"runtime"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"atelier/guest/spec"
)

// A cage has no sysfs and no cgroupfs. In their place it gets the few plain files from which lscpu
// learns of the processors, and runtimes of their limits.

// devices makes the folder that every cage has as /sys/devices.
var devices = sync.OnceValues(func() (string, error) {
	const dir = "/run/devices"
	// Go counted the processors before all of them were started.
	online, err := os.ReadFile("/sys/devices/system/cpu/online")
	if err != nil {
		return "", err
	}
	last := runtime.NumCPU() - 1
	_, _ = fmt.Sscanf(string(online), "0-%d", &last) // a single processor is no range
	all := strings.TrimSpace(string(online))
	files := map[string]any{"online": all, "possible": all, "present": all}
	for cpu := range last + 1 {
		topology := fmt.Sprintf("cpu%d/topology/", cpu)
		files[topology+"core_id"], files[topology+"physical_package_id"] = cpu, 0
		files[topology+"thread_siblings"], files[topology+"thread_siblings_list"] = cpuMask(cpu, cpu), cpu
		files[topology+"core_siblings"], files[topology+"core_siblings_list"] = cpuMask(0, last), all
	}
	return dir, writeValues(dir+"/system/cpu", files)
})

// cpuMask spells a range of processors as the kernel does: 32 to a word, the highest first.
func cpuMask(first, last int) string {
	words := make([]string, last/32+1)
	for i := range words {
		var bits uint32
		for cpu := max(first, 32*i); cpu <= min(last, 32*i+31); cpu++ {
			bits |= 1 << (cpu % 32)
		}
		words[len(words)-1-i] = fmt.Sprintf("%08x", bits)
	}
	return strings.Join(words, ",")
}

// writeValues replaces each file whole, since a cage may be reading it.
func writeValues(dir string, files map[string]any) error {
	for name, value := range files {
		name = dir + "/" + name
		if err := os.MkdirAll(path.Dir(name), 0o755); err != nil {
			return err
		}
		if err := errors.Join(os.WriteFile(name+".new", fmt.Appendln(nil, value), 0o444), unix.Rename(name+".new", name)); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cage) describeMachine() error {
	shown := []spec.Mount{{Path: "/sys/devices", Access: spec.Read}}
	if err := c.attachMounts(shown, func(spec.Mount) (string, error) { return devices() }); err != nil {
		return err
	}
	files := limitFiles(withDefaults(spec.Limits{}))
	files["cgroup.controllers"], files["memory.high"] = "cpu memory pids", "max"
	return writeValues(c.OwnFile("/sys/fs/cgroup"), files)
}

// setLimits enforces limits, and shows them to the cage.
func (c *Cage) setLimits(limits spec.Limits) error {
	if err := c.cgroup.limit(limits); err != nil {
		return fmt.Errorf("cgroup: %w", err)
	}
	return writeValues(c.OwnFile("/sys/fs/cgroup"), limitFiles(limits))
}
