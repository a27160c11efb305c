//go:build linux

package tui

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"atelier/sessions/agents"
	"atelier/sessions/sessionstest"
)

func TestAPresetsRulesFoldIntoOneLine(t *testing.T) {
	t.Parallel()
	r := newRig(t, sessionstest.Options{Settings: `allow = ["d.test"]`})
	folder := agents.Folder(r.Project.Dirs)
	r.check(os.MkdirAll(folder, 0o700))
	r.check(os.WriteFile(filepath.Join(folder, "coder.toml"), []byte("command = ['coder']\nallow = ['a.test/one', 'b.test/two']\ndeny = ['a.test/one/key']\n"), 0o600))
	r.Launch(*r.request("coder"))
	r.Launch(*r.request("coder"))
	r.open(80, 24, Options{}).see("coder$")
	r.press(prefix + "E")
	r.see("▌allow d.test", "▸ coder: 2 allow, 1 deny", "1, 2")
	r.equal("a folded rule is on show", strings.Contains(r.text(), "a.test/one"), false)
	r.equal("the footer offers to remove a file's rule", strings.Contains(r.text(), "X remove"), false)
	r.press("X")
	r.see("This rule is in settings.toml")
	r.press("j")
	r.see("allow requests to a.test, b.test.", "enter unfold")
	r.press("X")
	r.see("These are several rules")
	r.press("\rj")
	r.see("▌  allow a.test/one", "deny  a.test/one/key", "enter fold")
	before := len(r.rules())
	r.press("X")
	r.until("one rule less", func() bool { return len(r.rules()) == before-1 })
	r.press("\r")
	r.see("▌▸ coder")
}

func TestTheRulesSayWhatTheWholeWebOpens(t *testing.T) {
	t.Parallel()
	r := newRig(t, sessionstest.Options{Settings: `allow = ["a.test", "GET,HEAD *"]`}).openShell(200, 24)
	r.see(`can read the whole web: ctrl+\ E`)
	r.equal("its colour", r.styleOf("can read").Fg, yellow)
	r.press(prefix + "E")
	r.see("▌allow GET,HEAD *", "can leave in a URL", "registries stay closed")
}
