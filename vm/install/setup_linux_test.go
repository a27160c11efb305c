package install

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// setUp runs `scripts/setup run` on a machine that has only the given programs, as shell scripts, and
// the given os-release. It has no package manager, so nothing can be installed.
func setUp(t *testing.T, osRelease string, programs map[string]string) (output string, failed bool) {
	clone := t.TempDir()
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	write := func(name, content string) {
		must(os.MkdirAll(filepath.Dir(filepath.Join(clone, name)), 0o700))
		must(os.WriteFile(filepath.Join(clone, name), []byte(content), 0o700))
	}
	script, err := os.ReadFile("../../scripts/setup")
	must(err)
	write("scripts/setup", string(script))
	write("vm/install/packages.txt", table)
	write("os-release", osRelease)
	for name, body := range programs {
		write("bin/"+name, "#!/bin/sh\n"+body)
	}
	for _, name := range []string{"awk", "dirname", "grep", "sed", "tr"} {
		path, err := exec.LookPath(name)
		must(err)
		must(os.Symlink(path, filepath.Join(clone, "bin", name)))
	}
	release, err := filepath.EvalSymlinks("/etc/os-release")
	must(err)
	cmd := exec.Command("bwrap", "--dev-bind", "/", "/", "--ro-bind", clone+"/os-release", release, "--setenv", "PATH", clone+"/bin", clone+"/scripts/setup", "run")
	printed, err := cmd.CombinedOutput()
	return string(printed), err != nil
}

func TestSetupSaysAllThatIsMissingInOneMessage(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs bubblewrap")
	}
	const (
		mac   = `[ "$1" = -s ] && echo Darwin || echo arm64`
		pc    = `[ "$1" = -s ] && echo Linux || echo x86_64`
		newGo = "echo go version go1.26.0"
	)
	type programs = map[string]string
	for name, test := range map[string]struct {
		osRelease string
		programs  programs
		want      []string // nothing if the machine is ready
	}{
		"a new Mac": {"", programs{"uname": mac, "git": ""}, []string{
			"- Go\n", "- vfkit", "Docker or Podman", "A release", "brew install go vfkit podman && podman machine init --now\n", "needs Homebrew",
		}},
		"a Mac with an old Go, and Docker stopped": {"", programs{"uname": mac, "git": "", "go": "echo go version go1.19.2", "docker": "exit 1"}, []string{
			"Go 1.21 or later", "must be running", "brew install vfkit\n",
		}},
		"a Mac with Docker":          {"", programs{"uname": mac, "git": "", "go": newGo, "vfkit": "", "docker": ""}, nil},
		"a Mac with imported images": {"", programs{"uname": mac, "git": "", "go": newGo, "vfkit": "", "atelier": "echo 'guest  kernel  6.12'"}, nil},
		"Fedora":                     {"ID=fedora", programs{"uname": pc}, []string{"sudo dnf install golang git qemu-system-x86-core podman\n"}},
		"one like Arch":              {"ID=manjaro\nID_LIKE=\"arch\"", programs{"uname": pc}, []string{"sudo pacman -S go git qemu-system-x86 podman\n"}},
		"an unknown system":          {"ID=other", programs{"uname": pc}, []string{"- git\n", "- qemu-system-x86_64", "FILE'\nThen run make"}},
	} {
		output, failed := setUp(t, test.osRelease, test.programs)
		if ready := test.want == nil; failed == ready || ready && output != "" {
			t.Errorf("%s: failed = %v\n%s", name, failed, output)
		}
		for _, want := range test.want {
			if !strings.Contains(output, want) {
				t.Errorf("%s: %q is missing from\n%s", name, want, output)
			}
		}
	}
}
