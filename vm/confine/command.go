//go:build linux

package confine

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
)

// starter is the name under which our own binary confines itself and becomes another program.
const starter = "atelier-confine"

// Command prepares program to run under policy, with an empty environment. The policy's Calls must
// include Program; the program's own file and its shared libraries are added to it.
func Command(policy Policy, program string, args ...string) (*exec.Cmd, error) {
	path, err := Locate(program)
	if err != nil {
		return nil, err
	}
	if err := Available(); err != nil {
		return nil, err
	}
	loader := loaderOf(path)
	needed, err := libraries(path, loader)
	if err != nil {
		return nil, err
	}
	policy.Run = slices.Concat([]string{path}, needed, policy.Run)
	policy.Calls, err = withThreadSignals(policy.Calls, loader, signalsAreScoped())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	encoded, err := json.Marshal(policy)
	return &exec.Cmd{Path: "/proc/self/exe", Args: append([]string{starter, string(encoded), path}, args...), Env: []string{}}, err
}

// Locate returns the real file of a program on the PATH.
func Locate(program string) (string, error) {
	path, err := exec.LookPath(program)
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return "", err
	}
	path, err = filepath.EvalSymlinks(path)
	if err != nil {
		return "", err
	}
	// Nix puts a wrapper in a program's place, which only sets variables for its windows.
	wrapped := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+"-wrapped")
	if _, err := os.Stat(wrapped); err == nil {
		return wrapped, nil
	}
	return path, nil
}

// init turns this process into the starter if Command started it, and then never returns. It is not
// a call from main, because a binary that left the call out would run itself again, unconfined.
func init() {
	if len(os.Args) < 3 || os.Args[0] != starter {
		return
	}
	var policy Policy
	err := json.Unmarshal([]byte(os.Args[1]), &policy)
	if err == nil {
		err = Self(policy)
	}
	if err == nil {
		err = syscall.Exec(os.Args[2], os.Args[2:], nil)
	}
	fmt.Fprintf(os.Stderr, "confine %s: %v\n", filepath.Base(os.Args[2]), err)
	os.Exit(1)
}
