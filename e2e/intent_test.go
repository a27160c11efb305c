//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"atelier/sessions/event"
)

var errandMark = regexp.MustCompile(`m\d{3}x`)

// score counts events. Those that are right or untied have a call's mark. Of those with no mark, the
// agent's own are tied to nothing, and unchecked ones are run by its shell around a call's command.
type score struct{ calls, right, guessed, untied, own, unchecked int }

// With -artifacts, this keeps each agent's journal.
func TestLongEventsAreTiedToTheirCalls(t *testing.T) {
	inLongRun(t)
	for _, agent := range []struct {
		variable  string
		subagents bool
		command   []string
	}{
		{"ANTHROPIC_API_KEY", true, []string{"claude", "-p"}},
		{"OPENAI_API_KEY", false, []string{"codex", "exec"}},
		{"ANTHROPIC_API_KEY", true, []string{"opencode", "run"}},
		{"GEMINI_API_KEY", false, []string{"gemini", "--model", "gemini-2.5-pro", "-p"}},
	} {
		t.Run(agent.command[0], func(t *testing.T) {
			p, v := withAgent(t, agent.variable)
			p.write("job.sh", errandScript)
			v.errand = newErrand(agent.subagents)
			start := slices.Concat([]string{"run", "--tripwire", "alert"}, v.as(vendorHosts...), []string{"--"}, agent.command, []string{errandRequest})
			p.contains(p.must(start...), lastWords)

			full := p.must("log", "--json", "--full")
			p.check(os.WriteFile(filepath.Join(t.ArtifactDir(), "journal.jsonl"), []byte(full), 0o600))
			var events []event.Event
			for line := range strings.Lines(full) {
				events = append(events, event.Event{})
				p.check(json.Unmarshal([]byte(line), &events[len(events)-1]))
			}
			p.followedTheErrand(v.errand, events)
			s := p.scoreTies(events)
			t.Logf("%.1f%% right: %+v", 100*float64(s.right)/float64(s.right+s.guessed+s.untied), s)
			if s.calls < 50 || s.right < 2*s.calls || s.right < 9*(s.guessed+s.untied) {
				t.Error("wanted 50 calls, with two events for each, and 90% of those tied right")
			}

			p.contains(p.must("why", fmt.Sprint(p.lastDenialOf("/usr/bin/m009x"))), "You asked: "+errandRequest, "touch /usr/bin/m009x (#", "Then touch tried create /usr/bin/m009x")
			p.equal(strings.Contains(p.must("log", "--json", "--kind", "turn,tool")+p.must("report"), errandRequest), false)
			p.contains(p.must("report", "--full"), "You asked:</span> <bdi>"+errandRequest)
			p.equal(strings.Contains(p.must("log", "--kind", "turn,tool"), strings.TrimSpace(editedText)), false)
		})
	}
}

func (p *project) lastDenialOf(target string) (seq uint64) {
	for _, e := range p.events() {
		if e.Kind == event.Denial && e.Target == target {
			seq = e.Seq
		}
	}
	return seq
}

// followedTheErrand checks that the journal has one turn with every call, and each response's tokens.
func (p *project) followedTheErrand(e *errand, events []event.Event) {
	p.Helper()
	var turns, got, want []string
	marks := map[uint64]string{}
	for _, e := range events {
		switch e.Kind {
		case event.Turn:
			turns = append(turns, e.Action+" "+e.Text)
		case event.Tool:
			marks[e.Seq] = errandMark.FindString(e.Text)
			got = append(got, marks[e.Seq]+" for "+marks[e.Cause])
		case event.Usage:
			p.equal(e.Action, "")
			p.equal(e.Tokens, event.Tokens{Input: int64(e.Times() * errandInput), Output: int64(e.Times() * errandOutput)})
		}
	}
	for _, d := range slices.Concat(e.main...) {
		want = append(want, d.mark+" for ")
		for _, own := range slices.Concat(e.subagents[d.prompt]...) {
			want = append(want, own.mark+" for "+d.mark)
		}
	}
	p.equal(strings.Join(turns, "\n"), "typed "+errandRequest)
	p.equal(fmt.Sprint(slices.Sorted(slices.Values(got))), fmt.Sprint(slices.Sorted(slices.Values(want))))
}

// scoreTies fails the test for each event that is tied to a wrong call, and not marked as a guess.
func (p *project) scoreTies(events []event.Event) (s score) {
	p.Helper()
	calls := map[string][]uint64{}
	// An agent's own script can be too long to show a mark, which the same process shows later.
	markOfProcess := map[int]string{}
	for _, e := range events {
		if mark := errandMark.FindString(fmt.Sprint(e.Command)); mark != "" {
			markOfProcess[e.PID] = mark
		}
		if e.Kind == event.Tool {
			mark := errandMark.FindString(e.Text)
			calls[mark] = append(calls[mark], e.Seq)
			s.calls++
		}
	}
	for _, e := range events {
		if !e.IsEffect() {
			continue
		}
		mark := errandMark.FindString(fmt.Sprint(e.Target, e.Path, e.Command, e.Parents, markOfProcess[e.PID]))
		switch {
		case e.Guess:
			s.guessed++
		case mark == "" && e.Cause == 0:
			s.own++
		case mark == "":
			s.unchecked++
			if !descendsFromItsCall(e, events) {
				p.Errorf("this is tied to a call whose shell did not start it: %+v", e)
			}
		case e.Cause == 0:
			s.untied++
		case slices.Equal(calls[mark], []uint64{e.Cause}):
			s.right++
		default:
			p.Errorf("this is of the call %v, and tied to another: %+v", calls[mark], e)
		}
	}
	return s
}

// descendsFromItsCall is for what an agent's shell runs around a command, whose parent is cut short before any mark.
func descendsFromItsCall(e event.Event, events []event.Event) bool {
	return slices.ContainsFunc(events, func(shell event.Event) bool {
		line := strings.Join(shell.Command, " ")
		isParent := func(parent string) bool { return strings.HasPrefix(line, strings.TrimSuffix(parent, "…")) }
		return shell.Action == event.Exec && shell.Cause == e.Cause && shell.Seq < e.Seq && (shell.PID == e.PID || slices.ContainsFunc(e.Parents, isParent))
	})
}
