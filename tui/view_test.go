package tui

import (
	"context"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"atelier/sessions/control"
	"atelier/sessions/event"
	"atelier/sessions/workspace/review"
)

var update = flag.Bool("update", false, "write docs/keys.md anew")

// keyReference returns the manual's page on keys, made from the bindings themselves.
func keyReference() string {
	var page strings.Builder
	page.WriteString("# Keys\n\nWhile a session's terminal has the keyboard, every key but the prefix goes to its program.\n" +
		"[Supervising sessions](supervising.md) says how to change the prefix, and what the mouse does.\n")
	for _, group := range newApp(context.Background(), Options{Prefix: defaultPrefix}).keyGroups() {
		fmt.Fprintf(&page, "\n## %s\n\n| Key | Does |\n|---|---|\n", strings.Replace(group.title, defaultPrefix, "`"+defaultPrefix+"`", 1))
		for _, b := range group.keys {
			fmt.Fprintf(&page, "| `%s` | %s |\n", strings.ReplaceAll(b.shownKeys(), " ", "` `"), b.help)
		}
	}
	return page.String()
}

func TestKeyReference(t *testing.T) {
	const path = "../docs/keys.md"
	if *update {
		if err := os.WriteFile(path, []byte(keyReference()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if page, _ := os.ReadFile(path); strings.ReplaceAll(string(page), "\r\n", "\n") != keyReference() {
		t.Error("docs/keys.md is stale; run `go test ./tui -run KeyReference -update`")
	}
}

func TestNoKeyAfterThePrefixHasTwoMeanings(t *testing.T) {
	meanings := map[string]string{}
	for _, b := range newApp(t.Context(), Options{Prefix: defaultPrefix}).bindings {
		for key := range strings.FieldsSeq(b.keys) {
			if other, taken := meanings[key]; taken {
				t.Errorf("%s means %q and %q", key, other, b.help)
			}
			meanings[key] = b.help
		}
	}
}

// Every view is drawn at every size, with each line exactly as wide as the window.
func TestEveryViewFitsEveryWindow(t *testing.T) {
	t.Parallel()
	state := control.State{Project: "/a/世界", VMM: "qemu", Accelerator: "tcg", Phase: control.Running}
	for _, id := range strings.Split("abcdefghijklmnopqrstuvwxyz", "") {
		state.Sessions = append(state.Sessions, control.Session{
			ID: id, Name: "名前 " + id, State: control.Waiting, Foreground: strings.Repeat("\x1b[2J世", 40), Usage: []control.Usage{{CPU: 2}},
		})
	}
	events := []event.Event{
		{Seq: 1, Session: "z", Kind: event.Egress, Verdict: event.Deny, Target: strings.Repeat("世", 200)},
		{Seq: 2, Session: "y", Kind: event.Denial, Target: strings.Repeat("/世\n", 200)},
	}
	keys := []string{""}
	for _, b := range newApp(t.Context(), Options{}).bindings {
		keys = append(keys, strings.Fields(b.keys)[0])
	}
	for _, key := range keys {
		a := newApp(t.Context(), Options{Prefix: defaultPrefix})
		a.Update(tea.WindowSizeMsg{Width: 100, Height: 30})
		a.Update(control.Update{State: state, Events: events})
		a.prefixed = true
		a.Update(tea.KeyPressMsg{Text: key})
		for _, size := range [][2]int{{1, 1}, {3, 4}, {20, 6}, {79, 17}, {80, 24}, {109, 18}, {120, 40}, {400, 90}} {
			a.Update(tea.WindowSizeMsg{Width: size[0], Height: size[1]})
			lines := strings.Split(a.View().Content, "\n")
			for y, line := range lines {
				if width := ansi.StringWidth(line); size[0] >= 20 && width != size[0] || len(lines) != size[1] {
					t.Fatalf("after %q at %v, line %d of %d is %d wide:\n%s", key, size, y, len(lines), width, ansi.Strip(a.View().Content))
				}
			}
		}
	}
}

func TestQuestionKeysAreNotPrefixKeys(t *testing.T) {
	a := newApp(t.Context(), Options{})
	a.openQuestion(asking("new.test", "GET"))
	for _, answer := range append(a.topOverlay().keys, binding{keys: "Y"}) {
		if slices.ContainsFunc(a.bindings, func(b binding) bool { return b.has(answer.keys) }) {
			t.Errorf("%s both answers a question and follows the prefix", answer.keys)
		}
	}
}

func attempt(verdict event.Verdict, host, method, path, rule string) event.Event {
	return event.Event{Kind: event.Egress, Session: "1", Verdict: verdict, Protocol: "https", Target: host + ":443", Method: method, Path: path, Rule: rule, Exe: "/usr/bin/curl"}
}

func asking(host, method string) control.Question {
	asked := attempt(event.Ask, host, method, "/x", event.NoRule)
	asked.Remedy = &event.Remedy{Rule: "GET,HEAD " + host}
	return control.Question{ID: 1, Attempt: asked, Expires: time.Now().Add(time.Minute)}
}

func (m model) openQuestion(question control.Question) {
	m.change(func(s *control.State) { s.Egress.Questions = []control.Question{question} })
	m.shows("1 question for you")
	m.afterPrefix("e")
}

func TestEgressRows(t *testing.T) {
	m := newModel(t, 150, 36)
	allowed := attempt(event.Allow, "api.test", "POST", "/v1/messages", "api.test/v1")
	allowed.Status = 200
	allowed.Sent, allowed.Received = 1000, 24_000
	allowed.Millis = 1300
	progress := allowed
	progress.Action = event.Progress
	progress.Received = 0
	m.emit(attempt(event.Deny, "no.test", "GET", "/\x1b[2J", event.NoRule), allowed, progress, allowed)
	m.shows(`✗ no.test GET /\x1b[2J`, "curl no rule", "✓ api.test POST /v1/messages", "curl 200 ×2", "↑3.0 kB ↓48 kB · 1.3 s · api.test/v1")
	var flood []event.Event
	for i := range 2 * maxRows {
		flood = append(flood, attempt(event.Allow, "api.test", "GET", fmt.Sprint("/", i), "api.test"))
	}
	for batch := range slices.Chunk(flood, 100) {
		m.emit(batch...)
	}
	m.shows(fmt.Sprint("/", 2*maxRows-1), "✗ no.test")
}

func TestARefusalIsNamedByItsCode(t *testing.T) {
	m := newModel(t, 150, 36)
	spelledLikeACode := attempt(event.Deny, "default", "GET", "/", event.NoRule)
	spelledLikeACode.DenyRule = true
	m.emit(spelledLikeACode, attempt(event.Deny, "a.test", "GET", "/", event.Paused))
	m.shows("curl denied", "curl paused")
	m.lacks("no rule")
}

func TestQuestionForAnyAddressSaysWhatItGivesAway(t *testing.T) {
	m := newModel(t, 120, 36)
	m.openQuestion(asking(event.AnyAddress, "GET"))
	m.shows("Let the model's vendor fetch any address?", "The vendor can then be sent anywhere")
	m.lacks("https://" + event.AnyAddress)
}

func TestAPushCanOnlyBeAllowedOnce(t *testing.T) {
	m := newModel(t, 120, 30)
	push := event.Event{Kind: event.Egress, Session: "1", Protocol: "https", Method: "POST", Target: "github.com:443", Args: "push fix in acme/app"}
	m.openQuestion(control.Question{ID: 1, Attempt: push, EachTime: true})
	m.shows("push fix in acme/app", "Once: this request alone")
	m.lacks("Always")
}

func TestAnOldKernelAndTracingAreNamed(t *testing.T) {
	m := newModel(t, 120, 24)
	m.change(func(s *control.State) {
		s.OldKernelDays = 45
		s.Oversight.Tracing = []string{"1"}
	})
	m.shows("kernel 45 days old: atelier image update", "tracing on")
}

func TestBootProgressAndFailure(t *testing.T) {
	m := newModel(t, 80, 24)
	m.change(func(s *control.State) { *s = control.State{Phase: control.Booting, Detail: "building the toolbox"} })
	m.shows("building the toolbox")
	m.change(func(s *control.State) { *s = control.State{Phase: control.Failed, Detail: "no kernel\n\x1b[2Jpanic"} })
	m.shows("has failed", "no kernel", `\x1b[2Jpanic`)
}

// The real workstation would refuse these texts or act on them, before the interface could show them.
func TestQuestionsAndChangesSpellOutWhatTheyShow(t *testing.T) {
	m := newModel(t, 120, 30)
	run := func(action func() tea.Cmd) { m.Update(task(action)) }
	run(func() tea.Cmd { return m.trust.askAbout(control.Proposal{Text: "# \x1b[2Jharmless"}, nil) })
	m.shows(`\x1b[2Jharmless`)
	run(func() tea.Cmd {
		return m.askSetup(control.Offer{Toolchains: []string{"pnpm@10"}, Setup: "pnpm \x1b[2Jinstall"}, nil, nil)
	})
	m.shows("pnpm@10", `pnpm \x1b[2Jinstall`)
	run(with(m.workspaces.showChanges, review.Summary{Name: review.Main}))
	run(with(m.workspaces.changes.replaceReview, review.Review{Files: []review.Change{{Path: ".envrc\x1b[2J\xff", Held: "shells load it"}}}))
	m.shows(`.envrc\x1b[2J\xff`, "held: shells load it")
}

func TestAStartThatIsNotListedYetCanBeCancelled(t *testing.T) {
	m := model{newApp(t.Context(), Options{Prefix: defaultPrefix, Start: &control.StartRequest{}}), t}
	m.Update(tea.WindowSizeMsg{Width: 100, Height: 24})
	m.afterPrefix("x")
	m.shows("Cancel the start?")
	m.typeText("y")
	m.lacks("cancels the start")
	if m.startFirst() != nil {
		t.Error("the start went on")
	}
}
