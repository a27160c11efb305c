package workspace

import (
	"os"
	"path/filepath"
	"testing"

	"atelier/sessions/workspace/content"
)

// The index is given, because Wine has no git. executable_test.go has the real one.
func TestAFileThatTheIndexCallsExecutableIsReadAsOne(t *testing.T) {
	p := &Project{folder: t.TempDir(), store: &content.Store{Dir: t.TempDir()}, modesFromIndex: true}
	p.index.executables = map[string]set{"": {"run.sh": true}}
	for name, want := range map[string]content.Kind{"run.sh": content.Executable, "plain.sh": content.File, "program.exe": content.File} {
		if err := os.WriteFile(filepath.Join(p.folder, name), []byte(name), 0o755); err != nil {
			t.Fatal(err)
		}
		if file, err := p.look(name); err != nil || file.Kind != want {
			t.Errorf("%s is of kind %d, want %d: %v", name, file.Kind, want, err)
		}
	}
}
