package hcs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"sync"

	"github.com/Microsoft/go-winio"
	"github.com/Microsoft/go-winio/pkg/guid"

	"atelier/vm"
	"atelier/vm/socket"
)

// Backend is the Host Compute Service.
var Backend = vm.Backend{Name: "hcs", Check: check, New: newMachine, Kernel: vm.PlainKernel}

type machine struct {
	created   func() error
	id        string
	system    system
	runtimeID guid.GUID
	files     []string
	closers   []io.Closer
	console   vm.Tail
	stop      sync.Once
	// running ends with the system, and its cause says how.
	running context.Context
}

func newMachine(config vm.Config) (vm.Machine, error) {
	m := &machine{}
	m.created = sync.OnceValue(func() error { return m.create(config) })
	return m, nil
}

// create comes before Listen too, because a socket is addressed by an id that the system has only then.
func (m *machine) create(config vm.Config) error {
	id, idErr := guid.NewV4()
	user, err := socket.User()
	if err := errors.Join(idErr, err); err != nil {
		return err
	}
	m.id = id.String()
	if m.files, err = linkFiles(config); err != nil {
		return err
	}
	for _, path := range m.files {
		if err := setAccess("HcsGrantVmAccess", m.id, path); err != nil {
			return err
		}
	}
	pipe := `\\.\pipe\atelier-console-` + m.id
	if err := m.readConsole(pipe, user); err != nil {
		return err
	}
	if m.system, err = createSystem(m.id, document(config, runtime.GOARCH, pipe, user)); err != nil {
		return err
	}
	answer, err := m.system.do("HcsGetComputeSystemProperties", object{})
	if err != nil {
		return err
	}
	properties := struct{ RuntimeID *guid.GUID }{&m.runtimeID}
	// A zero id would be the wildcard, which hears every machine.
	if err := json.Unmarshal([]byte(answer), &properties); err != nil || m.runtimeID == winio.HvsockGUIDWildcard() {
		return fmt.Errorf("the service gave the machine no RuntimeId: %.200q", answer)
	}
	return nil
}

// readConsole serves the pipe that the machine's worker process opens as its serial port.
func (m *machine) readConsole(pipe, user string) error {
	const virtualMachines = "S-1-5-83-0"
	listener, err := winio.ListenPipe(pipe, &winio.PipeConfig{
		SecurityDescriptor: "D:P(A;;GA;;;SY)(A;;GA;;;" + user + ")(A;;GRGW;;;" + virtualMachines + ")",
	})
	if err != nil {
		return err
	}
	m.closers = append(m.closers, listener)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = io.Copy(&m.console, conn)
			_ = conn.Close()
		}
	}()
	return nil
}

func (m *machine) Start(context.Context) error {
	if err := m.created(); err != nil {
		return err
	}
	if _, err := m.system.do("HcsStartComputeSystem", nil); err != nil {
		return err
	}
	running, ended := context.WithCancelCause(context.Background())
	m.running = running
	go func() {
		status, err := m.system.waitForExit()
		var exit struct{ Status int32 }
		if err == nil && json.Unmarshal([]byte(status), &exit) == nil && exit.Status != 0 {
			err = errors.New(status)
		}
		ended(vm.Ending("the compute system", err))
	}()
	return nil
}

func (m *machine) Pause(_ context.Context) error {
	_, err := m.system.do("HcsPauseComputeSystem", pauseOptions)
	return err
}

func (m *machine) Resume(_ context.Context) error {
	_, err := m.system.do("HcsResumeComputeSystem", nil)
	return err
}

func (m *machine) Wait() error {
	<-m.running.Done()
	return context.Cause(m.running)
}

func (m *machine) Stop() {
	m.stop.Do(func() {
		if m.system != 0 {
			// If it cannot be ended it has ended already, or closing the handle will end it.
			if _, err := m.system.do("HcsTerminateComputeSystem", nil); err == nil && m.running != nil {
				<-m.running.Done()
			}
			_ = call("HcsCloseComputeSystem", uintptr(m.system))
		}
		for _, closer := range m.closers {
			_ = closer.Close()
		}
		for _, path := range m.files {
			_, _ = setAccess("HcsRevokeVmAccess", m.id, path), os.Remove(path)
		}
	})
}

func (m *machine) Console() string { return m.console.String() }
