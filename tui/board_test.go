//go:build linux

package tui

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"atelier/sessions/agents"
	"atelier/sessions/control"
	"atelier/sessions/sessionstest"
)

// twoProjects opens a shell, and starts a session called docs in a second project. chosen gets the session that the user goes to there.
func twoProjects(t *testing.T, cols, rows int) (here, there *rig, chosen chan string) {
	here, there, chosen = newRig(t, sessionstest.Options{}), newRig(t, sessionstest.Options{}), make(chan string, 1)
	request := there.request("vim")
	request.Name = "docs"
	there.Launch(*request)
	other := Project{Root: "/work/handbook", Client: there.Client, Choose: func(id string) { chosen <- id }}
	here.open(cols, rows, Options{Start: here.request(), Projects: fixed([]Project{other})}).see("shell$")
	there.window = here.window
	return here, there, chosen
}

func TestTheBoardHasEveryProjectWithWhatNeedsTheUserFirst(t *testing.T) {
	t.Parallel()
	here, there, chosen := twoProjects(t, 120, 30)
	there.print("1", "Shall I go on?\a")
	here.press(prefix + "w")
	here.see("PROJECT", "1 needs you")
	here.until("the order", func() bool {
		return regexp.MustCompile(`(?s) handbook +1 +docs +◆ waiting.*▌.* 1 +shell`).MatchString(here.text())
	})
	here.press("k")
	here.see("Shall I go on?")
	there.print("1", " Still here.")
	here.see("Shall I go on? Still here.")
	here.equal("the size under a preview", *there.process("1").Size(), control.Size{Cols: 80, Rows: 24})
	here.press("x")
	here.see("another project's")
	here.press(",guide\r")
	there.Until("its new name", func() bool { return there.Session("1").Name == "guide" })
	here.gone("Name of session")
	here.see("guide")
	here.press("\r")
	here.left()
	here.equal("the session gone to", <-chosen, "1")
}

func TestOneKeyGoesToWhatNeedsTheUser(t *testing.T) {
	t.Parallel()
	here, there, chosen := twoProjects(t, 120, 30)
	here.press(prefix + "j")
	here.see("No other session needs you")
	there.print("1", "\a")
	there.Until("the wait", func() bool { return there.Session("1").NeedsUser() })
	here.press(prefix + "j")
	here.left()
	here.equal("the session gone to", <-chosen, "1")
}

func TestTheTopLineTellsOfQuestionsInOtherProjects(t *testing.T) {
	t.Parallel()
	here, there, _ := twoProjects(t, 140, 30)
	asking := there.request("GET", "https://a.test/")
	asking.Egress.Ask = new(true)
	there.Launch(*asking)
	here.see("j 1 question in other projects")
}

func TestTheBoardCountsDenialsAndQuestions(t *testing.T) {
	t.Parallel()
	r := shell(t, 120, 30)
	asked := r.fetch("GET", "https://a.test/")
	r.see("asking")
	r.press(prefix + "w")
	r.until("the question", func() bool { return regexp.MustCompile(`asking +\ds +main +1 {21}\S`).MatchString(r.text()) })
	_, err := control.Answer.Call(t.Context(), r.Client, control.AnswerRequest{ID: r.State().Egress.Questions[0].ID, Decision: control.No})
	r.check(err)
	asked.gets(403)
	r.until("the denial", func() bool { return r.Session("1").Denials == 1 })
}

func TestANameIsGivenOnceAndOutlastsARestart(t *testing.T) {
	t.Parallel()
	r := shell(t, 120, 30)
	r.press(prefix + ",My work\r")
	r.see("1 My-work", "My-work · shell")
	r.press(prefix + "c")
	r.see("2 shell", "shell$")
	r.press(prefix + ",my-work\r")
	r.see("session 1 is called my-work")
	r.press(prefix + "1" + prefix + "\x12y")
	r.see("3 My-work")
	r.press(prefix + "2")
	r.gone("My-work · shell")
	r.press(prefix + "3")
	r.see("My-work · shell")
}

func TestAnAgentIsNamedAfterItsTask(t *testing.T) {
	t.Parallel()
	r := newRig(t, sessionstest.Options{})
	r.makeCoderAnAgent()
	first := r.request("coder", "--careful")
	first.Egress.Offline = true
	r.Launch(*first)
	r.open(140, 30, Options{}).see("coder$")
	for _, line := range []struct{ typed, shown string }{{"open sesame now", "***"}, {"/model big", "/model big"}, {"fix the login page", "fix the login page"}} {
		r.equal("the name before "+line.typed, r.Session("1").Name, "coder")
		r.press(line.typed)
		r.read("1", line.typed)
		r.print("1", line.shown+"\r\n")
		r.see(line.shown)
		r.press("\r")
		r.read("1", "\r")
	}
	r.see("1 fix-login-page")
	r.equal("the task", r.Session("1").Task, "fix the login page")

	r.press(prefix + "g")
	r.see("Task for another coder")
	r.press("write the manual\r")
	r.see("2 write-manual")
	started := r.process("2").Request
	if !slices.Equal([]string(started.Command), []string{"coder", "--ask=write the manual", "--careful"}) || started.Workspace == "main" {
		t.Errorf("it runs %q in workspace %q", started.Command, started.Workspace)
	}
	r.Until("two offline agents", func() bool {
		kept, _ := os.ReadFile(filepath.Join(r.Project.State, "agents.json"))
		return strings.Count(string(kept), `"offline": true`) == 2
	})
}

func TestThePaletteFindsAnActionByItsWords(t *testing.T) {
	t.Parallel()
	r := shell(t, 100, 30)
	r.press(prefix + ":RESUME pause\r")
	r.see("Nothing is paused")
	r.press("\x15zzz\r")
	r.see("No action has those words")
	r.press("\x15cage shell new\r")
	r.see("2 shell")
	r.equal("the palette is open", strings.Contains(r.text(), "Find an action"), false)
}

func TestASlotStaysWithAServiceThatStartsAgain(t *testing.T) {
	m := newModel(t, 100, 20)
	shell := m.state.Sessions[0]
	list := func(more ...control.Session) {
		m.change(func(s *control.State) { s.Sessions = append([]control.Session{shell}, more...) })
	}
	list(control.Session{ID: "2", Name: "db", Service: true, State: control.Exited})
	m.afterPrefix("2")
	list()
	list(control.Session{ID: "3", Name: "db", Service: true, State: control.Starting})
	if m.slot.session != "3" {
		t.Errorf("session %q is on show", m.slot.session)
	}
}

func (r *rig) makeCoderAnAgent() {
	folder := agents.Folder(r.Project.Dirs)
	r.check(os.MkdirAll(folder, 0o700))
	r.check(os.WriteFile(filepath.Join(folder, "coder.toml"), []byte("command = ['coder']\ntask = ['--ask={task}']\nresume = ['--again']\n"), 0o600))
}
