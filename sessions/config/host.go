package config

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"
)

// toolTimeout leaves time to unlock a password manager.
const toolTimeout = time.Minute

// Host is the user's machine as the shell that starts a session sees it.
type Host struct {
	project Project
	environ []string
	// caller ends the waits for the user's programs and keyring.
	caller context.Context
}

// Host takes a client's environment. With none, it uses this process's own.
func (p Project) Host(environ []string) Host {
	if environ == nil {
		environ = os.Environ()
	}
	return Host{p, environ, context.Background()}
}

// Until returns a Host that stops waiting for a program or the keyring when ctx ends.
func (h Host) Until(ctx context.Context) Host {
	h.caller = ctx
	return h
}

// With returns a Host that has further variables, as NAME=VALUE.
func (h Host) With(pairs ...string) Host {
	h.environ = slices.Concat(h.environ, pairs)
	return h
}

// Getenv returns a variable, or "".
func (h Host) Getenv(name string) string {
	for _, pair := range slices.Backward(h.environ) {
		if key, value, _ := strings.Cut(pair, "="); key == name || runtime.GOOS == "windows" && strings.EqualFold(key, name) {
			return value
		}
	}
	return ""
}

// Home returns the user's home folder, or "".
func (h Host) Home() string {
	if runtime.GOOS == "windows" {
		return cmp.Or(h.Getenv("USERPROFILE"), h.Getenv("HOME"))
	}
	return h.Getenv("HOME")
}

// Environ returns all the variables, as NAME=VALUE. Of two with one name, the later counts.
func (h Host) Environ() []string { return slices.Clone(h.environ) }

// Fingerprint is the same for two hosts whose programs would see the same environment.
func (h Host) Fingerprint() string { return digest(strings.Join(h.environ, "\x00")) }

// ErrNoProgram reports a program that the user does not have.
var ErrNoProgram = errors.New("outside the project")

// Output is Run for a program that answers soon.
func (h Host) Output(extra []string, argv ...string) (stdout, stderr string, err error) {
	ctx, cancel := context.WithTimeout(h.caller, toolTimeout)
	defer cancel()
	return h.Run(ctx, extra, argv...)
}

// Run runs one of the user's programs. The project is untrusted, so it supplies neither the
// program, as an activated virtual environment would, nor the folder whose settings it reads.
func (h Host) Run(ctx context.Context, extra []string, argv ...string) (stdout, stderr string, err error) {
	folders := h.programFolders()
	program := argv[0]
	if !filepath.IsAbs(program) {
		err = exec.ErrNotFound
		for i := 0; err != nil && i < len(folders); i++ {
			program, err = exec.LookPath(filepath.Join(folders[i], argv[0]))
		}
	}
	if err != nil || h.InProject(program) {
		return "", "", fmt.Errorf("there is no %s %w", argv[0], ErrNoProgram)
	}
	return h.run(ctx, extra, program, argv)
}

// RunSelf is Run for this program, wherever it is.
func (h Host) RunSelf(ctx context.Context, arguments ...string) (stdout, stderr string, err error) {
	self, err := os.Executable()
	if err != nil {
		return "", "", err
	}
	return h.run(ctx, nil, self, append([]string{"atelier"}, arguments...))
}

func (h Host) programFolders() []string {
	return slices.DeleteFunc(filepath.SplitList(h.Getenv("PATH")), h.InProject)
}

func (h Host) run(ctx context.Context, extra []string, program string, argv []string) (stdout, stderr string, err error) {
	var out, complaints strings.Builder
	command := exec.CommandContext(ctx, program, argv[1:]...)
	command.Dir = filepath.VolumeName(h.project.State) + string(filepath.Separator)
	command.Env = slices.Concat(h.environ, extra, []string{"PWD=" + command.Dir, "PATH=" + strings.Join(h.programFolders(), string(filepath.ListSeparator))})
	command.Stdout = &out
	command.Stderr = &complaints
	command.WaitDelay = time.Second
	if err = command.Run(); err != nil {
		err = fmt.Errorf("%s: %w", argv[0], err)
	}
	return out.String(), complaints.String(), err
}

// ProjectRoot is the folder of the project that the session is for.
func (h Host) ProjectRoot() string { return h.project.Root }

// InProject reports whether the project could have written what is at path.
func (h Host) InProject(path string) bool {
	real, _ := filepath.EvalSymlinks(path)
	return !filepath.IsAbs(path) || slices.ContainsFunc([]string{path, real}, func(path string) bool {
		return slices.ContainsFunc([]string{h.project.Root, h.project.realRoot}, func(root string) bool {
			relative, err := filepath.Rel(root, path)
			return err == nil && filepath.IsLocal(relative)
		})
	})
}
