//go:build linux

package workspace

import (
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestMain(m *testing.M) {
	if os.Getenv(fuseVariable) != "" {
		if err := serveFUSE(os.Args[1], os.Args[2]); err != nil {
			log.Fatal(err)
		}
		return
	}
	for name, value := range map[string]string{
		"GIT_CONFIG_GLOBAL": os.DevNull, "GIT_CONFIG_NOSYSTEM": "1", "XDG_CONFIG_HOME": os.DevNull, "GIT_ALLOW_PROTOCOL": "file",
		"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "safe.directory", "GIT_CONFIG_VALUE_0": "*",
		"GIT_AUTHOR_NAME": "Test", "GIT_AUTHOR_EMAIL": "test@example.test",
		"GIT_COMMITTER_NAME": "Test", "GIT_COMMITTER_EMAIL": "test@example.test",
	} {
		_ = os.Setenv(name, value)
	}
	os.Exit(runTests(m))
}

func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs git many times")
	}
}

// failer is what testing.T and rapid.T have in common.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func check(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// sh runs a script in dir and returns what it printed.
func sh(t failer, dir, script string) string {
	t.Helper()
	command := exec.Command("sh", "-ec", script)
	command.Dir = dir
	out, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

func expect[T comparable](t failer, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s:\n got: %v\nwant: %v", what, got, want)
	}
}

func expectError(t failer, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Fatalf("got error %v, want one that says %q", err, part)
	}
}

// newFolder makes a project folder by running a script in it.
func newFolder(t *testing.T, script string) string {
	folder := filepath.Join(t.TempDir(), "project")
	check(t, os.Mkdir(folder, 0o755))
	sh(t, folder, script)
	return folder
}

const commitAll = "; git init -qb main; git add -A; git commit -qm first; "
