//go:build linux

package watch

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"atelier/guest/spec"
	"atelier/guest/wire"
)

// explain turns a failed call into an observation. Not every failure is a refusal.
func (c *Cage) explain(r record) (seen wire.Observation, refused bool) {
	name := callNames[r.Call]
	errno := unix.Errno(r.Error)
	call := watched[name]
	seen = wire.Observation{
		Seen: wire.Denied, Call: name, Errno: unix.ErrnoName(errno), Args: decodeArguments(name, r.Args, nil),
	}
	switch {
	case name == "ptrace" && !c.spec().Tracing:
		return seen, false // seccomp has reported it
	case call.address != 0:
		return c.explainSocket(r, call, seen)
	case strings.HasPrefix(name, "open"):
		call.needs = accessToOpen(r.Args[call.files[0].Path+1])
	case strings.HasPrefix(name, "mknod"):
		if kind := r.Args[call.files[0].Path+1] & unix.S_IFMT; kind == unix.S_IFBLK || kind == unix.S_IFCHR {
			call.needs = spec.MakeDevice
		}
	}
	var targets []string
	for i := range call.files {
		targets = append(targets, c.resolve(r.file(i), call.ownName))
	}
	if len(targets) == 2 {
		// The refusal is the source's only if the destination could have been written.
		if c.spec().MountOf(targets[1]).Access == spec.Write {
			targets[0], targets[1] = targets[1], targets[0]
			seen.Args = "to " + targets[0]
		} else {
			seen.Args = "from " + targets[0]
		}
	}
	if len(targets) > 0 {
		seen.Target = targets[len(targets)-1]
	}
	return c.withLayer(seen, call), seen.Target != "/dev/full" // whose job it is to fail
}

func (c *Cage) withLayer(seen wire.Observation, call watchedCall) wire.Observation {
	if place, isDecoy := c.spec().DecoyAt(seen.Target); isDecoy {
		seen.Layer = "decoy"
		seen.Target = place
	} else {
		seen.Layer = c.spec().LayerOf(seen.Target, seen.Errno, call.needs)
	}
	return seen
}

func accessToOpen(flags uint64) spec.Access {
	switch {
	case flags&unix.O_CREAT != 0:
		return spec.Write
	case flags&(unix.O_ACCMODE|unix.O_TRUNC) != 0:
		return spec.Operate
	}
	return spec.Read
}

func (c *Cage) explainSocket(r record, call watchedCall, seen wire.Observation) (wire.Observation, bool) {
	address := []byte(r.parts[0] + strings.Repeat("\x00", unix.SizeofSockaddrInet6))
	var ip netip.Addr
	switch binary.NativeEndian.Uint16(address) {
	case unix.AF_INET:
		ip = netip.AddrFrom4([4]byte(address[4:]))
	case unix.AF_INET6:
		ip = netip.AddrFrom16([16]byte(address[8:])).Unmap()
	case unix.AF_UNIX:
		name, _, _ := strings.Cut(string(address[2:]), "\x00")
		seen.Target = c.resolve(within(r.parts[2], name), call.ownName)
		return c.withLayer(seen, call), name != "" // an abstract name is the cage's own
	default:
		return seen, false
	}
	seen.Target = netip.AddrPortFrom(ip, binary.BigEndian.Uint16(address[2:])).String()
	if seen.Call == "bind" {
		seen.Layer = "capability"
		return seen, true
	}
	seen.Seen = wire.Unrouted
	seen.Protocol = "udp"
	if kind, _ := r.socket(); kind == unix.SOCK_STREAM {
		seen.Protocol = "tcp"
	}
	return seen, true
}

// resolve follows the links in a path as the cage sees them, as far as the path exists.
func (c *Cage) resolve(name string, ownName bool) string {
	if rest, inProc := strings.CutPrefix(name, "/proc/"); inProc {
		// Every process that a cage sees has the same root.
		_, rest, _ = strings.Cut(rest, "/")
		if strings.HasPrefix(rest, "root/") {
			name = rest[len("root"):]
		}
	}
	var missing string
	for rest := strings.TrimRight(name, "/"); rest != ""; ownName = false {
		// Under /proc, "self" would be the supervisor.
		if !ownName && !spec.Within(rest, "/proc") {
			if found, ok := c.realPath(rest); ok {
				return path.Join(found, missing)
			}
		}
		dir, last := path.Split(rest)
		rest = strings.TrimRight(dir, "/")
		missing = last + "/" + missing
	}
	return path.Join("/", missing)
}

func (c *Cage) realPath(name string) (string, bool) {
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_MAGICLINKS}
	fd, err := unix.Openat2(int(c.root.Fd()), name, &how)
	if err != nil {
		return "", false
	}
	defer unix.Close(fd)
	found, err := os.Readlink(fmt.Sprintf("/proc/self/fd/%d", fd))
	return found, err == nil
}
