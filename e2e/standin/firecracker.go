//go:build linux

package main

import (
	"crypto/rand"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"atelier/guest/wire"
	"atelier/vm/vsock"
)

// configuration is the part of Firecracker's that a machine with no network may use.
type configuration struct {
	Boot struct {
		Kernel    string `json:"kernel_image_path"`
		Initrd    string `json:"initrd_path"`
		Arguments string `json:"boot_args"`
	} `json:"boot-source"`
	Drives []struct {
		ID       string `json:"drive_id"`
		Path     string `json:"path_on_host"`
		Root     *bool  `json:"is_root_device"`
		ReadOnly bool   `json:"is_read_only"`
		Cache    string `json:"cache_type"`
	} `json:"drives"`
	Machine struct {
		CPUs      int `json:"vcpu_count"`
		MemoryMiB int `json:"mem_size_mib"`
	} `json:"machine-config"`
	Vsock struct {
		CID  int    `json:"guest_cid"`
		Path string `json:"uds_path"`
	} `json:"vsock"`
}

// saved is a snapshot's state file. Like Firecracker's, it remembers the paths as they were given.
type saved struct {
	Configuration configuration
	Devices       []byte
}

type microVM struct {
	inside
	configuration
	machine *emulator
	paused  bool
}

func decode[T any](from io.Reader) (value T) {
	decoder := json.NewDecoder(from)
	decoder.DisallowUnknownFields()
	check(decoder.Decode(&value))
	return value
}

// firecracker knows no --no-seccomp.
func firecracker(args []string, run inside) {
	flags := pflag.NewFlagSet("firecracker", pflag.ExitOnError)
	api, file, level := flags.String("api-sock", "", ""), flags.String("config-file", "", ""), flags.String("level", "Info", "")
	check(flags.Parse(args))
	require(flags.NArg() == 0 && slices.Contains([]string{"Off", "Error", "Warning", "Info", "Debug", "Trace"}, *level), "bad arguments %q", args)
	m := &microVM{inside: run}
	listener := must(net.FileListener(must(run(fileRequest{Listen: *api}))))
	if *file != "" {
		m.boot(decode[configuration](m.open(*file, os.O_RDONLY)))
	}
	for route, handler := range map[string]func(io.Reader){"PATCH /vm": m.setState, "PUT /snapshot/create": m.save, "PUT /snapshot/load": m.load} {
		http.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) {
			handler(r.Body)
			w.WriteHeader(http.StatusNoContent)
		})
	}
	check(http.Serve(listener, nil))
}

func (m *microVM) open(path string, flags int) *os.File {
	return must(m.inside(fileRequest{Open: path, Flags: flags}))
}

func (m *microVM) plan(c configuration) plan {
	require(c.Machine.CPUs >= 1 && c.Machine.CPUs <= 32 && c.Vsock.CID >= 3, "bad machine-config or vsock")
	m.configuration = c
	p := plan{cpus: c.Machine.CPUs, memoryMiB: c.Machine.MemoryMiB, commandLine: c.Boot.Arguments, carry: carryAsFirecracker}
	p.toGuest = relayToGuest(must(net.FileListener(must(m.inside(fileRequest{Listen: c.Vsock.Path})))))
	for _, drive := range c.Drives {
		require(drive.ID != "" && drive.Root != nil && !*drive.Root && slices.Contains([]string{"", "Unsafe", "Writeback"}, drive.Cache), "bad drive %+v", drive)
		p.disks = append(p.disks, disk{m.open(drive.Path, access(drive.ReadOnly)), drive.ReadOnly})
	}
	p.toHost = map[uint32]dialer{wire.HostPort: func() (net.Conn, error) {
		file, err := m.inside(fileRequest{Dial: vsock.ListenPath(c.Vsock.Path, wire.HostPort)})
		if err != nil {
			return nil, err
		}
		return channel(file), nil
	}}
	// A guest that turns itself off leaves Firecracker running.
	p.ended = func(reset bool) {
		if reset {
			os.Exit(0)
		}
	}
	return p
}

// relayToGuest returns a listening socket for the device, at which the host's connections arrive.
func relayToGuest(hosts net.Listener) *os.File {
	// An abstract name leaves no file behind when the stand-in is killed.
	device := must(net.ListenUnix("unix", &net.UnixAddr{Name: "@atelier-stand-in-" + rand.Text()}))
	defer device.Close()
	name := device.Addr().String()
	go relay(hosts, func() (net.Conn, error) { return net.Dial("unix", name) }, carryAsFirecracker)
	return must(device.File())
}

func (m *microVM) boot(c configuration) {
	p := m.plan(c)
	p.kernel, p.initrd = m.open(c.Boot.Kernel, os.O_RDONLY), m.open(c.Boot.Initrd, os.O_RDONLY)
	require(hasMagic(p.kernel, 0, "\x7fELF"), "the kernel is not an ELF file")
	p.mmio = !strings.Contains(c.Boot.Arguments, wire.SnapshotVariable)
	m.machine = p.start()
	m.machine.resume()
}

func (m *microVM) setState(body io.Reader) {
	state := decode[map[string]string](body)["state"]
	require(m.machine != nil && (state == "Paused" || state == "Resumed"), "cannot go to the state %q", state)
	m.paused = state == "Paused"
	if m.paused {
		m.machine.pause()
	} else {
		m.machine.resume()
	}
}

func (m *microVM) save(body io.Reader) {
	request := decode[struct {
		Type   string `json:"snapshot_type"`
		State  string `json:"snapshot_path"`
		Memory string `json:"mem_file_path"`
	}](body)
	require(m.paused && request.Type == "Full", "only a paused machine can be saved, and only in full")
	const replace = os.O_WRONLY | os.O_CREATE | os.O_TRUNC
	devices := m.machine.save(m.open(request.Memory, replace))
	check(json.NewEncoder(m.open(request.State, replace)).Encode(saved{m.configuration, devices}))
}

func (m *microVM) load(body io.Reader) {
	request := decode[struct {
		State  string `json:"snapshot_path"`
		Memory struct {
			Type string `json:"backend_type"`
			Path string `json:"backend_path"`
		} `json:"mem_backend"`
		Resume bool `json:"resume_vm"`
	}](body)
	require(m.machine == nil && request.Memory.Type == "File", "a snapshot is loaded from a file, before anything is configured")
	state := decode[saved](m.open(request.State, os.O_RDONLY))
	p := m.plan(state.Configuration)
	// Only QEMU needs these two again.
	p.kernel, p.initrd = must(os.Open(m.Boot.Kernel)), must(os.Open(m.Boot.Initrd))
	p.state = state.Devices
	p.memory = m.open(request.Memory.Path, os.O_RDONLY)
	m.machine = p.start()
	m.paused = !request.Resume
	if request.Resume {
		m.machine.resume()
	}
}
