//go:build linux

package confine

import (
	"encoding/json"
	"os"
	"os/exec"
	"slices"
)

// Namespaces is the program that CommandInNamespaces needs.
const Namespaces = "bwrap"

// CommandInNamespaces is Command for a program that has to connect to sockets or signal its threads,
// which Landlock narrows only on the newest kernels. It also gets namespaces in which no other
// process exists, and no file but the policy's. dir is its working folder.
func CommandInNamespaces(policy Policy, dir, program string, args ...string) (*exec.Cmd, error) {
	inner, err := Command(policy, program, args...)
	if err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	// Command has added the program's own files.
	if err := json.Unmarshal([]byte(inner.Args[1]), &policy); err != nil {
		return nil, err
	}
	outer := []string{"--unshare-all", "--die-with-parent", "--cap-drop", "ALL", "--proc", "/proc"}
	bind := func(how string, paths []string) {
		for _, path := range paths {
			outer = append(outer, how, path, path)
		}
	}
	bind("--bind-try", policy.Sockets)
	bind("--ro-bind-try", slices.Concat(policy.Run, policy.Read))
	bind("--dev-bind-try", policy.Write)
	// Finding the starter by the PATH is what gives it its name.
	outer = append(outer, "--ro-bind", self, "/starter/"+starter, "--setenv", "PATH", "/starter", "--chdir", dir, "--")
	cmd := exec.Command(Namespaces, append(outer, inner.Args...)...)
	return cmd, cmd.Err
}
