//go:build linux

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kballard/go-shellquote"
)

// submit presses Enter at an agent's prompt, once that has the text.
func (w *window) submit(shown string) {
	w.Helper()
	w.see(shown)
	time.Sleep(time.Second) // an Enter that comes with the text is taken for a part of a paste
	w.press("Enter")
}

// awaitWords returns the conversation once the model has heard some words in it.
func (p *project) awaitWords(v *vendor, words string) (conversation string) {
	p.Helper()
	p.eventually("the model hears "+words, func() bool {
		conversation, _ = v.heard()
		return strings.Contains(conversation, words)
	})
	return conversation
}

// review opens the review, which has to show the line.
func (w *window) review(line string) {
	w.Helper()
	w.press(prefix, "a")
	w.see("Changes in workspace", "@@", editedFile, line) // the agent's own screen has the last two as well
}

// TestLongAWorkingDay takes three agents in two projects from their start to applied work, in one terminal.
func TestLongAWorkingDay(t *testing.T) {
	inLongRun(t)
	app, claude := withAgent(t, "ANTHROPIC_API_KEY")
	app.env = append(app.env, "OPENAI_API_KEY="+realKey)
	site := app.in(t)
	site.dir = filepath.Join(filepath.Dir(app.dir), "site")
	site.write("README.md", "# My site\n")
	site.onHost("git init -q -b main; git add .; git -c commit.gpgsign=false commit -qm First")
	codex := site.serveVendor(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "the manual's text") })
	const impatient = "curl -sS --max-time 5 https://docs.test/manual"
	codex.commands.Store(&[]string{impatient})
	claude.commands.Store(&[]string{})

	w := app.openWindow(160, 44, "PS1='host> ' bash --norc")
	w.see("host>")

	// Codex gives up on a request while nobody is attached.
	w.enter("clear; atelier -C ../site " + shellquote.Join(append(codex.as("docs.test"), codex.starting("codex", "Read the manual first.")...)...))
	w.see("? docs.test")
	w.press(prefix, "d")
	w.see("host>")
	site.eventually("Codex has given up", func() bool {
		questions := site.state().Egress.Questions
		return len(questions) == 1 && questions[0].GaveUp
	})
	site.contains(site.must("ls", "--json"), "asking")

	// Two agents write the same file in the other project.
	w.enter("clear; atelier " + shellquote.Join(claude.starting("claude", "Greet the reader.")...))
	w.see("greet-reader · claude", lastWords)
	w.press(prefix, "g")
	w.see("Task for another claude")
	w.enter("Welcome the visitor.")
	w.see("welcome-visitor · claude")
	w.see(lastWords)

	// The second gets a remark, and acts on it.
	w.review("edited by the agent")
	w.press("c")
	w.see("Remark on hello.txt:1")
	w.enter("say it in French")
	claude.willRun("echo bonjour > hello.txt; echo translated-$((1+1))")
	w.press("P")
	w.submit("Enter there sends it")
	app.contains(app.awaitWords(claude, "translated-2"), "Welcome the visitor.", "- hello.txt:1: say it in French")
	w.review("bonjour")
	w.press("A")
	w.see("Applied 1 file")
	w.press("q")
	app.equal(app.onHost("cat hello.txt"), "bonjour")

	// So the first one's work conflicts, and it resolves that.
	w.press(prefix, "1")
	w.see("greet-reader · claude")
	w.review("conflict")
	w.see("bonjour", "edited by the agent")
	claude.commands.Store(&[]string{"sed -i '/^[<=>|]\\{7\\}/d' hello.txt; echo resolved-$((1+1))"})
	w.press("R")
	w.submit("Please resolve the conflict in hello.txt")
	app.awaitWords(claude, "resolved-2")
	w.review("edited by the agent")
	w.press("A")
	w.see("Applied 1 file")
	w.press("q")
	app.equal(app.onHost("sort hello.txt"), "bonjour\nedited by the agent")

	// The board leads to the question, which is answered late.
	w.press(prefix, "w")
	w.see("myapp", "site", "greet-reader", "welcome-visitor")
	w.match(`read-manual-first.*asking`)
	app.check(os.WriteFile(filepath.Join(t.ArtifactDir(), "board.txt"), []byte(w.styled()), 0o600))
	w.press("q")
	w.press(prefix, "j")
	w.see("? docs.test", "gave up")
	w.press(prefix, "e")
	w.see("Allow docs.test:443?")
	w.press("O")
	w.see("Tell it to try again?")
	codex.willRun(impatient)
	w.press("Y")
	w.gone("Tell it to try again?")
	w.submit("Please try it again")
	site.awaitWords(codex, "the manual's text")
	w.review("edited by the agent")
	w.press("A")
	w.see("Applied 1 file")
	site.equal(site.onHost("cat hello.txt"), "edited by the agent")
}
