//go:build linux

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/spf13/pflag"
	"golang.org/x/term"

	"atelier/vm/socket"
	"atelier/vm/vsock"
)

// macOS limits a socket's path, and vfkit passes it through a URL parser.
var socketPath = regexp.MustCompile(`^/[A-Za-z0-9._/-]{1,102}$`)

// vfkit does not watch its parent, and has no network device to offer. It ends when the machine
// stops, and has no setting by which a reset would stop it.
func vfkit(args []string) {
	p := plan{toHost: map[uint32]dialer{}, carry: carryAsVfkit, rebootsInPlace: true}
	flags := pflag.NewFlagSet("vfkit", pflag.ExitOnError)
	flags.IntVar(&p.cpus, "cpus", 1, "")
	flags.IntVar(&p.memoryMiB, "memory", 512, "")
	flags.StringVar(&p.commandLine, "kernel-cmdline", "", "")
	kernel, initrd, rest := flags.String("kernel", "", ""), flags.String("initrd", "", ""), flags.String("restful-uri", "", "")
	devices, version := flags.StringArray("device", nil, ""), flags.Bool("version", false, "")
	check(flags.Parse(args))
	if *version {
		fmt.Println("vfkit version: v0.6.3")
		return
	}
	require(flags.NArg() == 0 && p.commandLine != "", "the three kernel flags go together, with no other argument")
	p.kernel, p.initrd = must(os.Open(*kernel)), must(os.Open(*initrd))
	require(hasMagic(p.kernel, 0x202, "HdrS"), "the kernel is not a bzImage")
	toGuest := map[uint32]string{}
	for _, device := range *devices {
		p.addDevice(device, toGuest)
	}
	api, isUnix := strings.CutPrefix(*rest, "unix://")
	require(isUnix && socketPath.MatchString(api), "bad --restful-uri %q", *rest)

	p.toGuest = must(must(socket.Listen(".", vsock.Socket)).File())
	p.ended = func(bool) { os.Exit(0) }
	machine := p.start()
	machine.resume()
	for port, path := range toGuest {
		dial := func() (net.Conn, error) { return vsock.Dial(context.Background(), ".", port) }
		go relay(must(net.Listen("unix", path)), dial, carryAsVfkit)
	}
	http.HandleFunc("POST /vm/state", changeState(machine))
	check(http.Serve(must(net.Listen("unix", api)), nil))
}

// changeState refuses the state that the machine is already in, as the framework does.
func changeState(machine *emulator) http.HandlerFunc {
	var paused atomic.Bool
	return func(w http.ResponseWriter, r *http.Request) {
		var wanted struct{ State string }
		if json.NewDecoder(r.Body).Decode(&wanted) != nil {
			http.Error(w, `{"error":"not JSON"}`, http.StatusBadRequest)
			return
		}
		switch {
		case wanted.State == "Pause" && paused.CompareAndSwap(false, true):
			machine.pause()
		case wanted.State == "Resume" && paused.CompareAndSwap(true, false):
			machine.resume()
		default:
			http.Error(w, `{"error":"the machine cannot go to that state"}`, http.StatusInternalServerError)
			return
		}
		w.WriteHeader(http.StatusAccepted)
	}
}

// addDevice splits at commas, with no escape.
func (p *plan) addDevice(device string, toGuest map[uint32]string) {
	fields, options := strings.Split(device, ","), map[string]string{}
	known := map[string][]string{
		"virtio-serial": {"stdio"}, "virtio-blk": {"path=", "deviceId=", "readonly"}, "virtio-vsock": {"port=", "socketURL=", "listen", "connect"},
	}[fields[0]]
	require(known != nil, "unknown device %q", device)
	for _, field := range fields[1:] {
		key := strings.SplitAfter(field, "=")[0]
		require(slices.Contains(known, key), "unknown option %q in %q", field, device)
		options[key] = field[len(key):]
	}
	switch fields[0] {
	case "virtio-serial":
		require(len(options) == 1 && term.IsTerminal(0), "stdio changes the mode of a terminal on stdin")
		p.virtioConsole = true
	case "virtio-blk":
		_, readOnly := options["readonly"]
		p.disks = append(p.disks, disk{must(os.OpenFile(options["path="], access(readOnly), 0)), readOnly})
	case "virtio-vsock":
		port, path := uint32(must(strconv.ParseUint(options["port="], 10, 32))), options["socketURL="]
		require(socketPath.MatchString(path), "bad socketURL %q", path)
		if _, connects := options["connect"]; connects {
			toGuest[port] = path
		} else {
			p.toHost[port] = func() (net.Conn, error) { return net.Dial("unix", path) }
		}
	}
}

func access(readOnly bool) int {
	if readOnly {
		return os.O_RDONLY
	}
	return os.O_RDWR
}
