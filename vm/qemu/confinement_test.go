//go:build linux

package qemu

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"atelier/vm"
)

// Its monitor can make QEMU open files and sockets, as a guest that had taken it over would.
func TestQEMUReachesOnlyTheMachinesFiles(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs QEMU")
	}
	t.Chdir(t.TempDir())
	for _, name := range []string{"data", "base", "private"} {
		if err := os.WriteFile(name, make([]byte, 512), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	listen := func(network, address string) net.Listener {
		listener, err := net.Listen(network, address)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = listener.Close() })
		return listener
	}
	listen("unix", "socket")
	port := listen("tcp", "127.0.0.1:0").Addr().(*net.TCPAddr).Port
	open := func(name string, readOnly bool) string {
		return fmt.Sprintf(`"blockdev-add","arguments":{"driver":"file","node-name":"NAME","filename":%q,"read-only":%v,"locking":"off"}`, name, readOnly)
	}
	connect := func(address string) string {
		return `"chardev-add","arguments":{"id":"NAME","backend":{"type":"socket","data":{"server":false,"addr":` + address + `}}}`
	}
	attempts := map[string]struct {
		command string
		allowed bool
	}{
		"write-data":    {open("data", false), true},
		"read-base":     {open("base", true), true},
		"write-base":    {open("base", false), false},
		"read-private":  {open("private", true), false},
		"make-a-file":   {`"chardev-add","arguments":{"id":"NAME","backend":{"type":"file","data":{"out":"new"}}}`, false},
		"reach-a-path":  {connect(`{"type":"unix","data":{"path":"socket"}}`), false},
		"reach-by-port": {connect(fmt.Sprintf(`{"type":"inet","data":{"host":"127.0.0.1","port":"%d"}}`, port)), false},
	}
	script := `{"execute":"qmp_capabilities"}`
	for name, attempt := range attempts {
		script += fmt.Sprintf(`{"id":%q,"execute":%s}`, name, strings.ReplaceAll(attempt.command, "NAME", name))
	}
	run := func(cmd *exec.Cmd) string {
		cmd.Stdin = strings.NewReader(script + `{"execute":"quit"}`)
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		return string(output)
	}

	here, _ := os.Getwd()
	args := []string{"-nodefaults", "-no-user-config", "-display", "none", "-machine", "none", "-accel", "tcg", "-qmp", "stdio"}
	cmd, err := confined(vm.Config{Accelerator: vm.TCG, Disks: vm.Disks{Base: filepath.Join(here, "base"), Data: filepath.Join(here, "data")}}, args)
	if err != nil {
		t.Fatal(err)
	}
	inside, outside := run(cmd), run(exec.Command(Program(), args...))
	for name, attempt := range attempts {
		done := fmt.Sprintf(`{"return": {}, "id": %q}`, name)
		if !strings.Contains(inside, name) || strings.Contains(inside, done) != attempt.allowed || !strings.Contains(outside, done) {
			t.Errorf("%s: want allowed = %v, and to work unconfined\nconfined:\n%s\nunconfined:\n%s", name, attempt.allowed, inside, outside)
		}
	}
}
