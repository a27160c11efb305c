package atelier

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// within reports whether a package is one of the trees or lies beneath one.
func within(name string, trees ...string) bool {
	return slices.ContainsFunc(trees, func(tree string) bool { return name == tree || strings.HasPrefix(name, tree+"/") })
}

// objection says why one of our packages may not import another, if it may not.
func objection(from, to string) string {
	sharedWithGuest := within(to, "guest/rpc", "guest/wire", "guest/spec")
	switch {
	case within(from, "guest") && !within(to, "guest", "assets/seccomp"):
		return "the guest imports no host package"
	case within(from, "guest/rpc", "guest/wire", "guest/spec") && !sharedWithGuest:
		return "what the host takes from the guest brings no more of it along"
	case within(to, "vm/vmtest", "sessions/sessionstest") && from != "sessions/sessionstest":
		return "only tests use the machine in memory"
	case !within(from, "guest", "vm/vmtest") && within(to, "guest") && !sharedWithGuest:
		return "the host takes only rpc, wire and spec from the guest"
	case within(from, "vm") && within(to, "sessions", "tui", "cmd"):
		return "vm knows nothing of sessions"
	case within(from, "sessions") && within(to, "tui", "cmd"):
		return "the workstation knows nothing of its clients"
	case within(from, "sessions/event"):
		return "event imports nothing of ours"
	case within(from, "tui") && !within(to, "tui", "guest/rpc", "guest/wire", "sessions/control", "sessions/event", "sessions/screen", "sessions/escape", "sessions/lazy", "sessions/egress/rule", "sessions/workspace/review"):
		return "the TUI uses only the control client and plain data"
	}
	return ""
}

func TestImports(t *testing.T) {
	for _, system := range []string{"linux", "darwin", "windows"} {
		list := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...")
		list.Env = append(os.Environ(), "GOOS="+system)
		output, err := list.Output()
		if err != nil || !strings.Contains(string(output), "atelier/sessions/control") {
			t.Fatalf("go list for %s: %v", system, err)
		}
		for line := range strings.Lines(string(output)) {
			names := strings.Fields(line)
			for _, imported := range names[1:] {
				to, ours := strings.CutPrefix(imported, "atelier/")
				if rule := objection(strings.TrimPrefix(names[0], "atelier/"), to); ours && rule != "" {
					t.Errorf("%s imports %s on %s: %s", names[0], imported, system, rule)
				}
			}
		}
	}
}

func TestEachImportRuleObjects(t *testing.T) {
	for _, forbidden := range [][2]string{
		{"guest/cage", "sessions/event"}, {"guest/wire", "guest/cage"}, {"sessions", "guest/cage"}, {"vm/qemu", "sessions/config"},
		{"cmd/atelier", "vm/vmtest"}, {"sessions/egress", "tui"}, {"sessions/event", "sessions/escape"}, {"tui", "sessions/journal"}, {"tui/share", "sessions"},
	} {
		if objection(forbidden[0], forbidden[1]) == "" {
			t.Errorf("%s may import %s", forbidden[0], forbidden[1])
		}
	}
}
