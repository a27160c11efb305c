//go:build linux

package watch

import (
	"fmt"
	"os"
	"strings"
	"time"

	"atelier/guest/wire"
)

const (
	maxParents     = 8
	maxParentBytes = 200
	// maxCommandBytes is ARGS_MAX in bpf/watch.c. It gives as many words if all are empty, and one more marks a cut.
	maxCommandBytes = wire.MaxCommandWords - 1
)

// socket is the local end of a connection in a cage. There are only so many, so the table is bounded.
type socket struct {
	kind int
	port uint16
}

// track updates the tables of processes and sockets.
func (c *Cage) track(r record) {
	process := c.processes[r.Pid]
	switch r.Kind {
	case kernelKindFORKED:
		line := strings.Join(process.Command, " ")
		if len(line) > maxParentBytes {
			line = line[:maxParentBytes] + "…"
		}
		// Neither the launcher nor each of a shell's subshells is worth naming.
		if line != "" && (process.Parents == nil || process.Parents[0] != line) {
			process.Parents = append([]string{line}, process.Parents[:min(len(process.Parents), maxParents-1)]...)
		}
		process.PID = int(r.Other)
		c.processes[r.Other] = process
	case kernelKindEXECUTED:
		process.PID = int(r.Pid)
		c.runs++
		process.Run, process.From = c.runs, process.Run
		process.Exe = reversedPath(r.parts[0])
		process.Command = strings.Split(strings.TrimSuffix(r.parts[1], "\x00"), "\x00")
		if len(r.parts[1]) == maxCommandBytes {
			process.Command = append(process.Command, "…")
		}
		c.processes[r.Pid] = process
		// An agent puts a tool call's command at the end of a long script of its own.
		if strings.Contains(r.parts[1], "sh\x00-") {
			process.Tail = strings.TrimSuffix(r.parts[2], "\x00")
		}
		c.report(wire.Observation{Seen: wire.Executed, Process: process})
	case kernelKindEXITED:
		delete(c.processes, r.Pid)
	case kernelKindLIMITED:
		// The kernel picks the largest process, which at the limit of all cages may be another cage's.
		for _, cage := range c.watcher.cages {
			if culprit, known := cage.processes[r.Other]; known && cage.culprit.PID == 0 {
				cage.culprit = culprit
			}
		}
	case kernelKindCONNECTED:
		kind, port := r.socket()
		c.sockets[socket{kind, port}] = process
	}
}

// Process returns what is known of a live process.
func (c *Cage) Process(pid uint32) (wire.Process, bool) {
	c.watcher.Drain()
	c.watcher.mu.Lock()
	defer c.watcher.mu.Unlock()
	process, known := c.processes[pid]
	return process, known
}

// Culprit returns the process that first ran into a limit.
func (c *Cage) Culprit() wire.Process {
	c.watcher.mu.Lock()
	defer c.watcher.mu.Unlock()
	return c.culprit
}

func (c *Cage) processOfThread(thread uint32) wire.Process {
	process, known := c.Process(thread)
	if !known {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", thread)) // gone only if it was killed
		_, rest, _ := strings.Cut(string(status), "\nTgid:")
		_, _ = fmt.Sscan(rest, &thread)
		process, _ = c.Process(thread)
	}
	return process
}

// Owner says which process connected the socket with a type and local port, and forgets it.
func (c *Cage) Owner(kind int, port uint16) wire.Process {
	// The peer can see a connection a moment before the call that made it has returned.
	for pause := 100 * time.Microsecond; pause < 100*time.Millisecond; pause *= 2 {
		c.watcher.Drain()
		c.watcher.mu.Lock()
		process, known := c.sockets[socket{kind, port}]
		delete(c.sockets, socket{kind, port})
		c.watcher.mu.Unlock()
		if known {
			return process
		}
		time.Sleep(pause)
	}
	return wire.Process{}
}
