//go:build linux

package vsock

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"

	"golang.org/x/sys/unix"

	"atelier/vm/confine"
)

// child is the name under which our own binary becomes the back end.
const child = "atelier-vsock"

// Command prepares a back end that takes the guest's connections to ports.
func Command(ports ...string) *exec.Cmd {
	return &exec.Cmd{Path: "/proc/self/exe", Args: append([]string{child}, ports...)}
}

// init turns this process into the back end if Command started it, and then never returns. It is not
// a call from main, because a binary that left the call out would run itself again, unconfined.
func init() {
	if os.Args[0] != child {
		return
	}
	if err := serveAsChild(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// The descriptors that the back end inherits. Those of its Ports follow.
const qemuFD, listenerFD, firstPortFD = 3, 4, 5

// serveAsChild runs the back end until QEMU goes. Its arguments are the numbers of its Ports.
func serveAsChild(ports []string) error {
	d, err := newDevice()
	if err != nil {
		return err
	}
	for i, text := range ports {
		number, err := strconv.ParseUint(text, 10, 32)
		if err != nil {
			return err
		}
		if err := d.addPort(uint32(number), firstPortFD+i); err != nil {
			return err
		}
	}
	// What parses guest memory can open no file, start no program and connect to nothing.
	if err := confine.Self(confine.Policy{Calls: []string{"socketpair", "fstat"}}); err != nil {
		return fmt.Errorf("confine the vsock back end: %w", err)
	}
	if err := d.serve(qemuFD, listenerFD); !errors.Is(err, io.EOF) {
		return fmt.Errorf("vsock device: %w", err)
	}
	return nil
}

func newDevice() (*device, error) {
	poll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	return &device{
		rx: ring{kick: -1, call: -1}, tx: ring{kick: -1, call: -1}, poll: poll,
		hostPorts: map[uint32]*handover{}, byPorts: map[ports]*connection{}, byFD: map[int]*connection{},
	}, err
}

func (d *device) addPort(number uint32, channel int) error {
	d.hostPorts[number] = &handover{channel: channel}
	return d.watch(channel, unix.EPOLLOUT|unix.EPOLLET)
}

func (d *device) serve(qemu, listener int) error {
	front := frontEnd{device: d, fd: qemu}
	if err := d.watch(qemu, unix.EPOLLIN); err != nil {
		return err
	}
	if err := d.watch(listener, unix.EPOLLIN); err != nil {
		return err
	}
	if err := unix.SetNonblock(listener, true); err != nil {
		return err
	}
	events := make([]unix.EpollEvent, 128)
	more := false
	for {
		for _, event := range d.wait(events, !more) {
			switch fd := int(event.Fd); {
			case fd == qemu:
				if err := front.serveRequest(); err != nil {
					return err
				}
			case fd == listener:
				if accepted, _, err := unix.Accept4(listener, unix.SOCK_NONBLOCK); err == nil {
					d.adopt(accepted, greeting)
				}
			case d.byFD[fd] != nil:
				d.hostEvent(d.byFD[fd], event.Events)
			}
		}
		var err error
		more, err = d.step()
		if err != nil {
			return err
		}
	}
}

func (d *device) wait(events []unix.EpollEvent, block bool) []unix.EpollEvent {
	timeout := 0
	if block {
		timeout = -1
		if d.tx.unnotified() > 0 {
			timeout = lullMilliseconds
		}
	}
	n, _ := unix.EpollWait(d.poll, events, timeout) // only a signal makes it fail
	if n == 0 && block {
		d.tx.interrupt()
	}
	return events[:max(n, 0)]
}
