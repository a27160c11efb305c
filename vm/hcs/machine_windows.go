package hcs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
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
	config    vm.Config
	creation  sync.Once
	createErr error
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

func newMachine(config vm.Config) (vm.Machine, error) { return &machine{config: config}, nil }

// ensureCreated comes before Listen too, because a socket is addressed by an id that the system has only then.
func (m *machine) ensureCreated(ctx context.Context) error {
	m.creation.Do(func() { m.createErr = m.create(ctx) })
	return m.createErr
}

func (m *machine) create(ctx context.Context) error {
	id, err := guid.NewV4()
	if err != nil {
		return err
	}
	user, err := socket.User()
	if err != nil {
		return err
	}
	m.id = id.String()
	linked := m.config
	if linked.Dir, m.files, err = linkFiles(m.config); err != nil {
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
	if m.system, err = createSystem(ctx, m.id, document(linked, runtime.GOARCH, pipe, user)); err != nil {
		return err
	}
	answer, err := m.system.do(ctx, "HcsGetComputeSystemProperties", object{})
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

func (m *machine) Start(ctx context.Context) error {
	if err := m.ensureCreated(ctx); err != nil {
		return err
	}
	if _, err := m.system.do(ctx, "HcsStartComputeSystem", nil); err != nil {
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

func (m *machine) Pause(ctx context.Context) error {
	_, err := m.system.do(ctx, "HcsPauseComputeSystem", pauseOptions)
	return err
}

func (m *machine) Resume(ctx context.Context) error {
	_, err := m.system.do(ctx, "HcsResumeComputeSystem", nil)
	return err
}

func (m *machine) Wait() error {
	<-m.running.Done()
	return context.Cause(m.running)
}

func (m *machine) Stop() {
	m.stop.Do(func() {
		if m.system != 0 {
			ctx, cancel := vm.WithAnswerTime(context.Background())
			defer cancel()
			// If it cannot be ended it has ended already, or closing the handle will end it.
			if _, err := m.system.do(ctx, "HcsTerminateComputeSystem", nil); err == nil && m.running != nil {
				vm.AwaitKilled("the compute system", m.running.Done())
			}
			_ = call("HcsCloseComputeSystem", uintptr(m.system))
		}
		for _, closer := range m.closers {
			_ = closer.Close()
		}
		for _, path := range m.files {
			if err := setAccess("HcsRevokeVmAccess", m.id, path); err != nil {
				slog.Warn("revoke the machine's access to a file", "error", err)
			}
		}
		if len(m.files) > 0 {
			removeLinks(m.config.Dir)
		}
	})
}

func (m *machine) Console() string { return m.console.String() }
