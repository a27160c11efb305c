//go:build linux

package guest

import (
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"time"

	"atelier/guest/cage"
	"atelier/guest/child"
	"atelier/guest/spec"
	"atelier/guest/wire"
)

const (
	reportingOrder = "/sys/module/page_reporting/parameters/page_reporting_order"
	// The kernel waits two seconds before each round of reports.
	reportingTime = 5 * time.Second
	// afterStart is when the first session no longer needs both processors.
	afterStart = 2 * time.Second
)

// prepareSnapshot puts in memory what a first session needs, and gives back all that is free.
// An emulator forgets what it has translated, so warmUp is for an idle processor after the restore.
func (s *supervisor) prepareSnapshot() (warmUp func(), err error) {
	first, second := s.spares.newSpare(s.spares.template), s.spares.newSpare(s.spares.template)
	const script = "/bin/true; sh -c :; env ls -l / | cat; /bin/echo"
	err = trialRun(first, child.Command{Argv: []string{"bash", "-ic", script}, Cols: 80, Rows: 24})
	first.close()
	if err != nil {
		return nil, err
	}
	if _, err := second.wait(); err != nil {
		return nil, err
	}
	s.spares.fill()
	wire.Rehearse()
	releaseMemory()
	return func() {
		_ = trialRun(second, child.Command{Argv: []string{"true"}}) // a real session would report it
		time.AfterFunc(afterStart, second.close)
	}, nil
}

// releaseMemory tells the host of every free page, which then stays out of the snapshot. This only saves space.
func releaseMemory() {
	debug.FreeOSMemory()
	_ = writeSetting("/proc/sys/"+pageCaches, "1000000")
	for range 32 {
		_ = writeSetting("/proc/sys/vm/stat_refresh", "1") // each shrinks them by an eighth
	}
	if writeSetting(reportingOrder, "0") == nil {
		time.Sleep(reportingTime)
		_ = writeSetting(reportingOrder, "6")
	}
	_ = writeSetting("/proc/sys/"+pageCaches, pageCachePart)
}

// trialRun runs a command in a cage with no project.
func trialRun(bare *spare, command child.Command) error {
	empty := spec.Default()
	for i, mount := range empty.Mounts {
		if mount.Access == spec.Write {
			empty.Mounts[i].Source = spec.FromMemory
		}
	}
	c, err := bare.wait()
	if err != nil {
		return err
	}
	if err := c.Mount(empty, cage.Folders{}); err != nil {
		return err
	}
	command.Env = spec.Environment()
	running, err := c.Start("", command)
	if err != nil {
		return err
	}
	output, _ := io.ReadAll(running.Streams[len(running.Streams)-1]) // a PTY ends with an error
	if code := <-running.Exit; code != 0 {
		err = fmt.Errorf("the trial run ended with %d: %s", code, output)
	}
	for _, stream := range running.Streams {
		err = errors.Join(err, stream.Close())
	}
	return err
}
