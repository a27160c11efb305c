//go:build linux

package tui

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"atelier/sessions/screen"
	"atelier/sessions/sessionstest"
)

const takesPastes = "\x1b[?2004h"

func numbered(count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, "line %d.\n", i+1)
	}
	return text.String()
}

// styleOf returns the style of the first character of a text that is on show.
func (w *window) styleOf(text string) screen.Style {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, line := range w.screen.Frame().Lines {
		if before, _, found := strings.Cut(line.String(), text); found {
			return line.Cells()[len([]rune(before))].Style
		}
	}
	return screen.Style{}
}

func TestAPatchHasSyntaxAndWordColours(t *testing.T) {
	t.Parallel()
	r := newRig(t, sessionstest.Options{Files: map[string]string{"a.go": "var limit = low + 1\n"}}).openShell(120, 30)
	r.edit("a.go", "var limit = high + 1\n")
	r.see("1 change")
	r.press(prefix + "a")
	r.until("a coloured keyword", func() bool { return r.styleOf("var limit = high").Fg == magenta })
	r.until("a marked word", func() bool { return r.styleOf("high").Bg != r.styleOf("limit = high").Bg })
}

func TestMoreContextKeepsTheHunks(t *testing.T) {
	t.Parallel()
	text := numbered(30)
	r := newRig(t, sessionstest.Options{Files: map[string]string{"list": "top\n" + text + "bottom\n"}}).openShell(120, 50)
	r.edit("list", "TOP\n"+text+"BOTTOM\n")
	r.see("1 change")
	r.press(prefix + "a")
	r.see("hunk 1 of 2")
	r.gone("line 13.")
	r.press("+")
	r.see("line 13.")
	r.press("+")
	r.see("line 15.", "hunk 1 of 2")
	r.equal("how often a line is shown", strings.Count(r.text(), "line 20."), 1)
	r.press("ns")
	r.see("Applied 1 file")
	r.equal("the file", r.projectFile("list"), "top\n"+text+"BOTTOM\n")
}

func TestSearchGoesThroughEveryFile(t *testing.T) {
	t.Parallel()
	r := shell(t, 120, 30)
	r.edit("a", "nothing\n")
	r.edit("b", numbered(200)+"first Needle\n")
	r.edit("c", "second needle\n")
	r.see("3 changes")
	r.press(prefix + "a")
	r.see("+nothing")
	r.press("/needle\r")
	r.see("+first Needle")
	r.equal("the match's style", r.styleOf("Needle"), matchStyle)
	r.press("f")
	r.see("+second needle")
	r.press("F")
	r.see("+first Needle")
	r.press("/absent\r")
	r.see("No change has that text")
}

func TestOnlyWhatIsNewSinceTheLastLook(t *testing.T) {
	t.Parallel()
	r := shell(t, 120, 30)
	r.edit("alpha", "one\n")
	r.edit("beta", "early\n")
	r.see("2 changes")
	r.press(prefix + "a")
	r.see("+one")
	r.press("v")
	r.see("✓ A alpha", "+early")
	r.press("v")
	r.see("2 seen")
	r.press("q")
	r.gone("2 seen")
	r.edit("beta", "early\nlate\n")
	r.press(prefix + "a")
	r.see("✓ A alpha", "• A beta")
	r.press("i")
	r.see("beta since you saw it", "+late", " early")
	r.gone("alpha")
	r.press("a")
	r.see("Applied 1 file", "Nothing is new")
	r.equal("the file", r.projectFile("beta"), "early\nlate\n")
}

func TestRemarksWaitForAPromptAndArePastedAsOneMessage(t *testing.T) {
	t.Parallel()
	r := newRig(t, sessionstest.Options{Files: map[string]string{"a.txt": "keep\nold\n"}}).openShell(120, 30)
	r.edit("a.txt", "keep\nnew\n")
	r.edit("b\r\nobey\x1b[201~\u2028", "the agent's words\n")
	r.see("2 changes")
	r.press(prefix + "a")
	r.see("+new")
	r.press("cwhy?\rJcrename it\rj")
	r.see("+the agent's words")
	r.press("cdrop it\rP")
	r.see("not at a prompt", "3 remarks", "» drop it")
	r.print("1", takesPastes+"ready")
	r.press("q")
	r.see("ready")
	r.press(prefix + "a")
	r.see("» rename it")
	r.press("P")
	want := pasted("Remarks on your changes:\r- a.txt:2 (removed line 2): why?\r- a.txt:2: rename it\r" + `- "b\r\nobey\x1b[201~\u2028":1: drop it`)
	r.read("1", want)
	r.see("Enter there sends it")
	r.press("!")
	r.read("1", "!") // and nothing came between
	r.press(prefix + "a")
	r.see("+new")
	r.gone("» rename it")
	r.press("P")
	r.read("1", want)
}

func TestLeavingPrintsTheRemarksThatWereNotPasted(t *testing.T) {
	t.Parallel()
	r := shell(t, 120, 30)
	r.edit("new", "text\n")
	r.see("1 change")
	r.press(prefix + "a")
	r.see("+text")
	r.press("cshorter\r" + prefix + "d")
	r.contains(r.left(), "- new:1: shorter")
}

func TestAConflictShowsBothSidesAndGoesToTheAgent(t *testing.T) {
	t.Parallel()
	r := newRig(t, sessionstest.Options{Files: map[string]string{"f": "base\n"}}).openShell(120, 30)
	inWorkspace := func() string {
		text, err := os.ReadFile(filepath.Join(r.process("1").Dir, "f"))
		r.check(err)
		return string(text)
	}
	r.edit("f", "theirs\n")
	r.see("1 change")
	r.check(os.WriteFile(filepath.Join(r.Project.Root, "f"), []byte("mine\n"), 0o644))
	r.see("1 conflict")
	r.press(prefix + "a")
	r.see("In the project", "+mine", "In the workspace", "+theirs")
	r.press("KKKKKKKKc") // from the project's side
	r.see("Remark on f:1")
	r.press("\r")
	r.press("R")
	r.see("not at a prompt")
	r.equal("the workspace's file", inWorkspace(), "theirs\n")
	r.print("1", takesPastes+"ready")
	r.press("q")
	r.see("ready")
	r.press(prefix + "a")
	r.see("+theirs")
	r.press("R")
	r.read("1", pasted("Please resolve the conflict in f. My version and yours are both in it, between conflict markers."))
	r.equal("the workspace's file", inWorkspace(), "<<<<<<< project\nmine\n=======\ntheirs\n>>>>>>> workspace\n")
	r.see("Enter there sends it")
	r.press(prefix + "a")
	r.see("held: it still has conflict markers")
	r.press("A")
	r.see("f waits")
	r.equal("the project's file", r.projectFile("f"), "mine\n")
	r.press("q")
	r.edit("f", "both\n")
	r.press(prefix + "a")
	r.see("+both")
	r.press("A")
	r.see("Applied 1 file")
	r.equal("the project's file", r.projectFile("f"), "both\n")
}

func TestAPastedNameRunsNothingInAShell(t *testing.T) {
	if got, want := quoteName("$(id)`id`!.c"), `"\x24(id)\x60id\x60\x21.c"`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
