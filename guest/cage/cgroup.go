//go:build linux

package cage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"atelier/guest/spec"
)

const (
	// AllCages is the parent cgroup. Its limits leave the supervisor room whatever the cages do.
	AllCages          = "/sys/fs/cgroup/cages"
	supervisorMemory  = 192 << 20
	defaultProcesses  = 1024
	plannedSessions   = 32
	controllers       = "+memory +pids +cpu"
	cpuPeriod         = 100_000 // microseconds
	unfreezableAfter  = 5 * time.Second
	weightOfAllCages  = 25 // against 100 for each of the supervisor's threads
	defaultMemoryPart = 0.75
)

var memoryOfAllCages int64

// Prepare makes the cgroup that holds every cage.
func Prepare() error {
	var system unix.Sysinfo_t
	if err := unix.Sysinfo(&system); err != nil {
		return err
	}
	memoryOfAllCages = int64(system.Totalram) - supervisorMemory
	if err := cgroup("/sys/fs/cgroup").set("cgroup.subtree_control", controllers); err != nil {
		return err
	}
	if err := os.Mkdir(AllCages, 0o755); err != nil {
		return err
	}
	if err := cgroup(AllCages).set("cgroup.subtree_control", controllers); err != nil {
		return err
	}
	if err := cgroup(AllCages).set("memory.max", memoryOfAllCages); err != nil {
		return err
	}
	if err := cgroup(AllCages).set("pids.max", plannedSessions*defaultProcesses); err != nil {
		return err
	}
	if err := cgroup(AllCages).set("cpu.weight", weightOfAllCages); err != nil {
		return err
	}
	// The first quota makes the kernel patch its scheduler, which under emulation is safe only now.
	if err := os.Mkdir(AllCages+"-quota", 0o755); err != nil {
		return err
	}
	return cgroup(AllCages+"-quota").set("cpu.max", cpuPeriod)
}

func withDefaults(limits spec.Limits) spec.Limits {
	limits.MemoryBytes = cmp.Or(limits.MemoryBytes, int64(defaultMemoryPart*float64(memoryOfAllCages)))
	limits.Processes = cmp.Or(limits.Processes, defaultProcesses)
	return limits
}

// cgroup is the path of a cgroup v2 folder.
type cgroup string

func (g cgroup) create() error {
	if err := os.Mkdir(string(g), 0o755); err != nil {
		return err
	}
	if err := g.set("memory.oom.group", 1); err != nil {
		return err
	}
	return g.limit(withDefaults(spec.Limits{}))
}

func (g cgroup) limit(limits spec.Limits) error {
	for file, value := range limitFiles(limits) {
		if err := g.set(file, value); err != nil {
			return err
		}
	}
	return nil
}

func limitFiles(limits spec.Limits) map[string]any {
	quota := "max"
	if limits.CPUs > 0 {
		quota = strconv.Itoa(int(limits.CPUs * cpuPeriod))
	}
	return map[string]any{"memory.max": limits.MemoryBytes, "pids.max": limits.Processes, "cpu.max": fmt.Sprint(quota, " ", cpuPeriod)}
}

func (g cgroup) set(file string, value any) error {
	return os.WriteFile(string(g)+"/"+file, fmt.Append(nil, value), 0)
}

// read returns the number after key in a file, or the file's only number if key is empty.
func (g cgroup) read(file, key string) int64 {
	content, _ := os.ReadFile(string(g) + "/" + file) // a cgroup that is gone counts nothing
	return numberAfter(key, content)
}

func numberAfter(key string, content []byte) int64 {
	for line := range strings.Lines(string(content)) {
		if rest, found := strings.CutPrefix(line, key); found {
			if number, err := strconv.ParseInt(strings.TrimSpace(rest), 10, 64); err == nil {
				return number
			}
		}
	}
	return 0
}

// await sleeps until the number after key in an events file is as wanted, or ctx ends.
// The cgroup's removal does not wake it.
func (g cgroup) await(ctx context.Context, file, key string, wanted func(int64) bool) error {
	events, err := os.Open(string(g) + "/" + file)
	if err != nil {
		return err
	}
	defer events.Close()
	raw, err := events.SyscallConn()
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = events.SetReadDeadline(time.Unix(1, 0)) })()
	content := make([]byte, 256)
	var readErr error
	waitErr := raw.Read(func(fd uintptr) bool {
		var n int
		n, readErr = unix.Pread(int(fd), content, 0)
		return readErr != nil || wanted(numberAfter(key, content[:n]))
	})
	return errors.Join(waitErr, readErr)
}

// Freeze returns once every process of the cage has stopped, or runs again.
func (c *Cage) Freeze(frozen bool) error { return c.freezeFor(&c.frozen, frozen) }

// Hold is Freeze for the supervisor's own needs. Neither thaws a cage that the other has stopped.
func (c *Cage) Hold(held bool) error {
	err := c.freezeFor(&c.held, held)
	select {
	case <-c.ended:
		return nil // it has no process left to stop
	default:
		return err
	}
}

func (c *Cage) freezeFor(reason *bool, applies bool) error {
	c.freezing.Lock()
	defer c.freezing.Unlock()
	*reason = applies
	var want int64
	if c.frozen || c.held {
		want = 1
	}
	if err := c.cgroup.set("cgroup.freeze", want); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), unfreezableAfter)
	defer cancel()
	return c.cgroup.await(ctx, "cgroup.events", "frozen", func(n int64) bool { return n == want })
}

// Kill ends every process of the cage, frozen or not.
func (c *Cage) Kill() { _ = c.cgroup.set("cgroup.kill", 1) } // fails only once the cage is gone

// Usage returns the processor time used so far and the memory in use.
func (c *Cage) Usage() (time.Duration, int64) {
	return c.CPU(), c.cgroup.read("memory.current", "")
}

// CPU is the processor time that the cage has used.
func (c *Cage) CPU() time.Duration {
	return time.Duration(c.cgroup.read("cpu.stat", "usage_usec")) * time.Microsecond
}

// Breach is a limit that ended a cage.
type Breach struct{ Limit, Errno, Reason string }

// Breach says which limit the cage ran into, if any.
func (c *Cage) Breach() (Breach, bool) {
	switch {
	case c.cgroup.read("memory.events", "oom_kill") > 0:
		return Breach{"memory", "ENOMEM", fmt.Sprintf("out of memory: the session's limit is %d MiB", c.Spec().Limits.MemoryBytes>>20)}, true
	case c.cgroup.read("pids.events", "max") > 0:
		return Breach{"processes", "EAGAIN", fmt.Sprintf("too many processes: the session's limit is %d", c.Spec().Limits.Processes)}, true
	}
	return Breach{}, false
}

// endAtProcessLimit kills a cage that reaches its limit of processes, as the kernel does at its limit of memory.
func (c *Cage) endAtProcessLimit() {
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		<-c.ended
		cancel()
	}()
	if c.cgroup.await(ctx, "pids.events", "max", func(n int64) bool { return n > 0 }) == nil {
		c.Kill()
	}
}
