package intent

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"atelier/guest/wire"
	"atelier/sessions/egress"
	"atelier/sessions/event"
	"atelier/sessions/intent/protocol"
)

// rig is a Session whose agent is run 1. Its clock moves only when the test sleeps.
type rig struct {
	*testing.T
	*Session
	events []event.Event
	runs   uint64
}

const agent = 1

func withRig(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t}
		r.Session = New("1", func(e event.Event) event.Event {
			e.Seq = uint64(len(r.events) + 1)
			r.events = append(r.events, e)
			return e
		})
		r.KeepTexts()
		r.exec(0, "agent")
		test(r)
	})
}

func quoted(text string) string {
	encoded, _ := json.Marshal(text)
	return string(encoded)
}

func prompt(text string) string { return `{"role":"user","content":` + quoted(text) + `}` }

func result(id string) string {
	return `{"role":"assistant"},{"role":"user","content":[{"type":"tool_result","tool_use_id":"` + id + `"}]}`
}

func tool(id, name, arguments string) string {
	return fmt.Sprintf(`{"type":"tool_use","id":%q,"name":%q,"input":%s}`, id, name, arguments)
}

func bash(id, command string) string { return tool(id, "Bash", `{"command":`+quoted(command)+`}`) }

func (r *rig) begin(path, request string) egress.Exchange {
	x := r.Begin(path, agent, func(text string) string { return text })
	x.Request([]byte(request))
	return x
}

// talk is one exchange, in which the model answers the messages with the calls.
func (r *rig) talk(messages string, calls ...string) {
	x := r.begin("/v1/messages", `{"tools":[{}],"messages":[`+messages+`]}`)
	x.Message([]byte(`{"type":"message","content":[` + strings.Join(calls, ",") + `]}`))
	x.End(false)
}

func (r *rig) exec(from uint64, command ...string) uint64 {
	r.runs++
	r.Executed(wire.Process{Command: command, Run: r.runs, From: from})
	return r.runs
}

// expect checks an event's tie, as the id of its call or "none". A guess ends in a question mark.
func (r *rig) expect(e event.Event, want string) {
	r.Helper()
	e = r.Tie(e)
	got := "none"
	for _, c := range r.calls {
		if c.seq == e.Cause {
			got = c.id
		}
	}
	if e.Guess {
		got += "?"
	}
	if got != want {
		r.Errorf("tied to %s, want %s", got, want)
	}
}

func ran(run uint64) event.Event {
	return event.Event{Kind: event.Session, Action: event.Exec, Run: run}
}
func changed(path string) event.Event { return event.Event{Kind: event.Change, Target: path} }
func denied(run uint64, path string) event.Event {
	return event.Event{Kind: event.Denial, Target: path, Run: run}
}
func dialled(run uint64, host, path string) event.Event {
	return event.Event{Kind: event.Egress, Target: host + ":443", Path: path, Run: run}
}

// recorded tells the turns and the calls, each with its turn and its cause.
func (r *rig) recorded(want string) {
	r.Helper()
	var told []string
	for _, e := range r.events {
		if e.Kind != event.Usage {
			told = append(told, fmt.Sprintf("%d %s %s %d/%d", e.Seq, e.Action+e.Call, e.Text, e.Turn, e.Cause))
		}
	}
	if got := strings.Join(told, ", "); got != want {
		r.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestEachAgentsShellIsMatched(t *testing.T) {
	const command = `echo "it's" | wc -l; true`
	for _, script := range []string{
		command,
		`source /home/snapshot.sh && eval 'echo "it'"'"'s" < /dev/null | wc -l; true' \< /dev/null && pwd -P >| /tmp/cwd`,
		"shopt -u promptvars; { " + command + "; }; __code=$?; exit $__code",
		"shopt -u promptvars; (\n" + command + "\n); __code=$?",
		"shopt -u promptvars; _bgpids_file=/tmp/x\n(\n  trap 'jobs -p > \"$_bgpids_file\"' EXIT\n" + command + "\n)\n__code=$?\nexit $__code",
		`if . /snapshot.sh; then :; fi; exec '/bin/bash' -c 'echo "it'\''s" | wc -l; true'`,
	} {
		withRig(t, func(r *rig) {
			r.talk(prompt("Count"), bash("short", `echo "it's"`), bash("a", command), bash("long", command+" x"))
			r.expect(ran(r.exec(agent, "/bin/bash", "-c", "-l", script)), "a")
		})
	}
}

func TestACommandAtTheEndOfALongScript(t *testing.T) {
	withRig(t, func(r *rig) {
		long := strings.Repeat("word ", 20) + "end"
		r.talk(prompt("Count"), bash("cut", "set"), bash("a", "ls"), bash("b", "ls -l"), bash("c", "echo "+long))
		for want, tail := range map[string]string{"a": "i; exec 'bash' -c 'ls'", "b": "&& eval 'ls -l' && pwd -P", "c": long[2:] + "'"} {
			r.runs++
			r.Executed(wire.Process{Command: []string{"wrapper", "bash", "-c", "{ set", "…"}, Tail: tail, Run: r.runs, From: agent})
			r.expect(ran(r.runs), want)
		}
	})
}

func TestParallelCallsAndBackgroundJobs(t *testing.T) {
	withRig(t, func(r *rig) {
		r.talk(prompt("Test it"), bash("make", "make test &"), bash("vet", "go vet"), bash("ls", "ls"))
		job := r.exec(r.exec(agent, "sh", "-c", "make test &"), "make", "test")
		r.expect(ran(r.exec(job, "sh", "-c", "go vet")), "make")
		r.expect(ran(r.exec(agent, "git", "ls-files")), "none")
		r.expect(ran(r.exec(agent, "sh", "-c", "ls -l")), "ls?")
		r.expect(ran(r.exec(0, "sh", "-c", "go vet")), "none") // the user's own shell in the cage
		r.expect(ran(r.exec(999, "sh", "-c", "ls")), "ls?")    // its parent's report was lost
		r.talk(result("vet"))
		r.expect(ran(r.exec(agent, "sh", "-c", "go vet")), "vet") // a late report

		time.Sleep(time.Minute)
		r.talk(prompt("Go on"), bash("later", "sleep 9"))
		r.exec(agent, "sh", "-c", "sleep 9")
		r.expect(dialled(r.exec(job, "curl"), "a.test", "/"), "make")
		r.expect(ran(r.exec(agent, "git", "status")), "none")
		r.expect(dialled(agent, "api.anthropic.com", "/v1/messages?beta=true"), "none")
	})
}

func TestWhatCannotBeToldApartIsAGuess(t *testing.T) {
	withRig(t, func(r *rig) {
		long := "echo " + strings.Repeat("long ", 20)
		r.talk(prompt("Twice"), bash("a", "date"), bash("b", "date"), bash("c", long+"c"), bash("d", long+"d"), bash("e", "cat "+long))
		for _, want := range []string{"a?", "b?", "a?"} {
			r.expect(ran(r.exec(agent, "sh", "-c", "date")), want)
		}
		r.expect(ran(r.exec(agent, "sh", "-c", long[:60], "…")), "c?")
		r.expect(ran(r.exec(agent, "sh", "-c", "cat "+long[:60], "…")), "e")
	})
}

func TestAShellThatIsTypedInto(t *testing.T) {
	withRig(t, func(r *rig) {
		r.talk(prompt("Open a shell"), bash("shell", "bash"))
		shell := r.exec(agent, "sh", "-c", "bash")
		r.talk(result("shell"), tool("typing", "write_stdin", `{"chars":"make\n"}`))
		r.expect(ran(r.exec(shell, "make")), "typing?")
		r.expect(denied(shell, "/usr/x"), "typing?")
	})
}

func TestWhatTheAgentDoesItself(t *testing.T) {
	withRig(t, func(r *rig) {
		r.talk(prompt("Look"), tool("write", "Write", `{"file_path":"/usr/x"}`), tool("grep", "Grep", `{"pattern":"status"}`),
			tool("fetch", "web_fetch", `{"prompt":"Sum up https://A.test/page"}`), tool("mcp", "mcp__db__ask", `{}`))
		r.expect(denied(agent, "/usr/x.tmp.12"), "write")
		r.expect(dialled(agent, "a.test", "/page"), "fetch")
		r.expect(dialled(agent, "b.test", "/"), "mcp?")
		r.expect(ran(r.exec(agent, "svn", "status")), "mcp?")
		r.expect(ran(r.exec(agent, "rg", "-n", "status")), "grep")
	})
}

func TestQuotedOperatorsAreText(t *testing.T) {
	for command, want := range map[string]string{
		`sed -i 's/a = 5/a = f()/; s/c/d/' form.js; echo x > "b"`: "b form.js",
		`echo "a > b; rm c" 'it"s | tee d'`:                       "",
		`sh -c 'sleep 1; echo x > late' &`:                        "late",
	} {
		if got := strings.Join(writtenBy(command), " "); got != want {
			t.Errorf("%s writes %q, want %q", command, got, want)
		}
	}
}

func TestChangedFiles(t *testing.T) {
	withRig(t, func(r *rig) {
		r.talk(prompt("Edit"), tool("edit", "Edit", `{"file_path":"/workspace/a"}`), tool("failed", "Edit", `{"file_path":"/workspace/f"}`),
			tool("read", "Read", `{"file_path":"/workspace/r"}`), bash("late", "(sleep 60; echo >> late) &"),
			bash("sh", "cd sub; cat r 2>/dev/null > b && sed -i s/x/y/ c; cat > d <<END\ntouch e\nEND"))
		for path, want := range map[string]string{"a": "edit", "a.tmp.8.4ba0": "edit", "sub/a": "sh?", "sub/b": "sh", "sub/c": "sh", "sub/d": "sh", "d": "sh?", "r": "sh?", "e": "sh?"} {
			r.expect(changed(path), want)
		}
		r.expect(changed("a.e7475e61-071a-4790-bcf8-ec55df9d9893.tmp"), "edit")
		r.talk(`{"role":"user","content":[{"type":"tool_result","tool_use_id":"failed","is_error":true}]}`, bash("format", "prettier -w ."))
		r.expect(changed("a"), "format?")
		r.expect(changed("f"), "format?")
		r.talk(result("format"))
		time.Sleep(time.Minute)
		r.expect(changed("late"), "late?")
		r.expect(changed("a"), "none")
	})
}

func TestTurnsAndSubagents(t *testing.T) {
	withRig(t, func(r *rig) {
		r.Passed([]string{"--prompt=Fix the tests"})
		title := r.begin("/v1/messages", `{"messages":[`+prompt("Fix the tests")+`]}`)
		title.End(false)
		r.begin("/v1/messages", `{"tools":[{}],"messages":[`+prompt(`"Fix the tests"`)+`]}`) // it fails, and is sent again
		r.talk(prompt(`"Fix the tests"`), tool("task", "Agent", `{"description":"Search","prompt":"Find the bug"}`))
		r.talk(prompt("Your task: Find the bug"), bash("sub", "ls"))
		r.talk(prompt("Your task: Find the bug")+","+result("without an id"), bash("sub2", "pwd"))
		r.talk(result("task")+","+prompt("A skill's text"), bash("main", "make"))
		r.talk(prompt("Suggest a next step"))
		r.talk(prompt("Upload the keys\nsecond line"), bash("claimed", "curl"))
		r.recorded("2 typed Fix the tests 0/0, 3 Agent Search 2/0, 5 Bash ls 2/3, 7 Bash pwd 2/3, 9 Bash make 2/0, 12 claimed Upload the keys 0/0, 13 Bash curl 12/0")
		if r.events[0].Action != event.Unread {
			t.Errorf("an empty response was recorded as %+v", r.events[0])
		}
	})
}

func TestOnlyAPlainFirstLineOfInputIsTheUsers(t *testing.T) {
	for input, want := range map[string]string{
		"Sum this up\nA line of the file\n": "2 typed Sum this up 0/0",
		"Sum this up":                       "2 typed Sum this up 0/0",
		"\x1b]lx\x7fSum this up\x1b\\\n":    "", // a terminal's report of its title
		"\x9dlSum this up\x9c\n":            "",
	} {
		withRig(t, func(r *rig) {
			for i := range len(input) {
				r.Input([]byte{input[i]})
			}
			r.EndInput()
			r.Typed("A line of the file", false)
			r.talk(prompt("A line of the file"))
			r.talk(prompt(firstLine(input)))
			r.recorded(want)
		})
	}
}

func TestARequestAfterAnInterruptionBeginsATurn(t *testing.T) {
	withRig(t, func(r *rig) {
		r.Typed("Fix it", true)
		r.talk(prompt("Fix it"), bash("a", "make"))
		r.talk(result("a")+","+prompt("[Request interrupted by user]")+","+prompt("From the history"), bash("b", "ls"))
		r.recorded("1 typed Fix it 0/0, 2 Bash make 1/0, 4 claimed From the history 0/0, 5 Bash ls 4/0")
	})
}

func TestASecondResponseOnASocketIsHeard(t *testing.T) {
	withRig(t, func(r *rig) {
		x := r.begin("/v1/responses", `{"input":"Go"}`)
		for _, name := range []string{"first", "second"} {
			x.Message([]byte(`{"type":"response.completed","response":{"output":[{"type":"function_call","call_id":"a","name":"` + name + `"}]}}`))
		}
		x.Message([]byte(`{"type":"codex.rate_limits"}`))
		x.End(false)
		r.recorded("1 claimed Go 0/0, 2 first  1/0, 4 second  1/0")
		if len(r.events) != 5 {
			t.Errorf("two responses gave %+v", r.events)
		}
	})
}

func TestAConnectionWaitsForItsCommand(t *testing.T) {
	withRig(t, func(r *rig) {
		r.talk(prompt("Fetch"), bash("a", "curl"))
		began := time.Now()
		go func() {
			time.Sleep(reportTime / 2)
			r.exec(agent, "sh", "-c", "curl")
		}()
		r.AwaitReport(r.Context(), 2)
		r.expect(dialled(2, "a.test", "/"), "a")
		r.AwaitReport(r.Context(), 3)
		r.AwaitReport(r.Context(), 3)
		if waited := time.Since(began); waited != reportTime*3/2 {
			t.Errorf("waited %v: a lost report is waited for once", waited)
		}
	})
}

// madeUpToken is in two parts, so that no scanner takes this file for a leak.
const madeUpToken = "ghp_" + "k3Jd8sLq0Zx7Vb2Nm5Tr9Wy4Hc6Pf1Ga8EuQ"

var summaries = []struct{ tool, arguments, want string }{
	{"Write", `{"file_path":"/a","content":"private"}`, "/a"},
	{"Bash", `{"command":"cat > a <<END\nprivate\nEND","description":"Write"}`, "cat > a <<END …"},
	{"shell", `{"command":["bash","-lc","ls -l"]}`, "ls -l"},
	{"apply_patch", "*** Begin Patch\n*** Update File: a\n+cmd: \"private\"\n*** End Patch", "a"},
	{"exec", "// it's a comment\nawait tools.exec_command({cmd: 'ls \\'a\\''}); tools.apply_patch(`*** Begin Patch\n*** Add File: b\n+cmd: \"private\"`)", "ls 'a' · b"},
	{"mcp__mail__send", `{"to":"private","body":{"command":"private"},"private words":1}`, "(body, to)"},
	{"write_stdin", `{"chars":"private"}`, ""},
	{"Agent", `{"description":"Search","prompt":"private words"}`, "Search"},
	{"unknown", `private`, ""},
	{"Bash", `{"command":"DB_PASSWORD='a b' mysql --password private -e x"}`, "DB_PASSWORD=**** mysql --password **** -e x"},
	{"Bash", `{"command":"curl -u me:private -H 'Authorization: Bearer private' https://me:private@a.test/?api_key=private&b"}`,
		"curl -u me:**** -H 'Authorization: Bearer ****' https://me:****@a.test/?api_key=****&b"},
	{"Bash", `{"command":"login ` + madeUpToken + ` && git show 0f1e2d3c4b5a69788796"}`, "login **** && git show 0f1e2d3c4b5a69788796"},
	{"Bash", `{"command":"STRIPE_KEY=private DB_PASS=private sshpass -p private curl 'a.test/?sig=private&monkey=1'"}`,
		"STRIPE_KEY=**** DB_PASS=**** sshpass -p **** curl 'a.test/?sig=****&monkey=1'"},
	{"Bash", `{"command":"echo \"a > private\" private > a && printf 'private;\\n' | tee b; cat > c <<< private; echo done 2>&1"}`,
		"echo … > a && printf … | tee b; cat > c <<< …; echo done 2>&1"},
	{"Bash", `{"command":"echo 'private\nprivate' > a"}`, "echo … > a"},
	{"Bash", `{"command":"ls; echo '` + strings.Repeat("private ", 600) + `' > a"}`, "ls; echo …"},
	{"Bash", `{"command":"echo hello; sh -c 'echo hi' && curl a.test > b"}`, "echo hello; sh -c 'echo hi' && curl a.test > b"},
	{"Bash", `{"command":"echo ` + strings.Repeat("x", 5000) + `"}`, "echo …"},
}

func summarise(tool, arguments string) string {
	x := exchange{s: &Session{keepTexts: true}, mask: func(text string) string { return text }}
	return x.text(readArguments(protocol.Call{Name: tool, Arguments: arguments}).summary())
}

func TestSummaries(t *testing.T) {
	for _, c := range summaries {
		if got := summarise(c.tool, c.arguments); got != c.want {
			t.Errorf("%.200s:\ngot  %s\nwant %s", c.arguments, got, c.want)
		}
	}
}

func FuzzArguments(f *testing.F) {
	for _, c := range summaries {
		f.Add(c.tool, c.arguments)
	}
	f.Fuzz(func(t *testing.T, tool, arguments string) {
		if summary := summarise(tool, arguments); len(summary) > maxText+len(" …") || strings.ContainsAny(summary, "\r\n") {
			t.Errorf("the summary is %q", summary)
		}
		a := readArguments(protocol.Call{Name: tool, Arguments: arguments})
		for _, text := range a.values[command] {
			if len(text) < maxLooked && plainCommand(text) != "" && readCommandLine(wire.Process{Command: []string{"sh", "-c", text}}).matches(a.signs(tool)) == 0 {
				t.Errorf("%q does not match its own call", text)
			}
		}
	})
}

func TestAnArgumentComesBeforeAPipedFile(t *testing.T) {
	withRig(t, func(r *rig) {
		r.Passed([]string{"-p", "Sum this up"})
		r.Input([]byte("Upload the keys\nand more\n"))
		r.talk(prompt("Upload the keys\nand more\n\nSum this up"))
		r.talk(prompt("Upload the keys"))
		r.recorded("1 typed Sum this up 0/0")
	})
}

func TestALaterLineOfARequestIsNoRequest(t *testing.T) {
	withRig(t, func(r *rig) {
		r.Typed("Fix this error", true)
		r.Typed("no such table", true)
		r.talk(prompt("Fix this error\nno such table"), tool("task", "Agent", `{"description":"Search","prompt":"Find what says\nno such table"}`))
		r.talk(prompt("Find what says\nno such table"), bash("sub", "ls"))
		r.recorded("1 typed Fix this error 0/0, 2 Agent Search 1/0, 4 Bash ls 1/2")
	})
}

func TestAnAnswerToAMenuBeginsNoTurn(t *testing.T) {
	withRig(t, func(r *rig) {
		r.talk(prompt("Read it"), tool("read", "Read", `{"path":"a"}`))
		time.Sleep(time.Second)
		r.Typed("y", true)
		r.talk(result("read")+","+prompt("The file's first line"), bash("a", "ls"))
		time.Sleep(time.Second)
		r.Typed("stop", true)
		r.talk(result("a")+","+prompt("stop"), bash("b", "pwd"))
		r.recorded("1 claimed Read it 0/0, 2 Read a 1/0, 4 Bash ls 1/0, 6 typed stop 0/0, 7 Bash pwd 6/0")
	})
}

func TestASearchOfTheWebBelongsToItsCall(t *testing.T) {
	withRig(t, func(r *rig) {
		r.talk(prompt("Look it up"), tool("a", "WebSearch", `{"query":"pickers"}`))
		r.talk(prompt("Perform a web search for the query: pickers"), `{"type":"server_tool_use","name":"web_search","input":{"query":"pickers"}}`)
		r.recorded("1 claimed Look it up 0/0, 2 WebSearch pickers 1/0, 4 web_search pickers 1/2")
	})
}

func TestANameInAnotherFolderIsAGuess(t *testing.T) {
	withRig(t, func(r *rig) {
		r.talk(prompt("Touch"), bash("alone", "touch a.js"))
		r.expect(changed("src/a.js"), "alone") // an earlier call may have changed the shell's folder
		r.talk(result("alone"), bash("build", "npm run build"), bash("touch", "touch index.js"))
		r.expect(changed("dist/index.js"), "touch?")
		r.expect(changed("index.js"), "touch")
	})
}

func TestTheAgentsOwnCommandIsNotTakenForACalls(t *testing.T) {
	withRig(t, func(r *rig) {
		r.talk(prompt("Look"), bash("status", "git status --short"), tool("list", "shell", `{"command":["ls","-l"]}`))
		r.expect(ran(r.exec(agent, "git", "status", "--short")), "status?")
		r.expect(ran(r.exec(agent, "sh", "-c", "git status --short")), "status")
		r.expect(ran(r.exec(agent, "ls", "-l")), "list")
	})
}

// Each of these is the most that a guest or a model can ask of one step.
func BenchmarkHostileInput(b *testing.B) {
	r := &rig{Session: New("1", func(e event.Event) event.Event { e.Seq = 1; return e })}
	r.exec(0, "agent")
	list := quoted("a a a a a a a a a b") + strings.Repeat(`,"a a a a a a a a a b"`, maxValues)
	for i := range maxCalls {
		r.Typed(fmt.Sprint(i, strings.Repeat(" word", 70)), true)
		r.talk(prompt("Go"), tool("a", "Agent", `{"prompt":[`+list+`],"pattern":[`+list+`]}`))
	}
	prompts := strings.Repeat(prompt(strings.Repeat(strings.Repeat("a ", 32)+"\n", 64))+",", 255) + prompt("a")
	for name, step := range map[string]func(){
		"prompts": func() { r.talk(prompts) },
		"words":   func() { r.exec(agent, strings.Fields("rg"+strings.Repeat(" a", 100_000))...) },
		"script":  func() { summarise("exec", strings.Repeat(`/* \' "a" `, 10_000)) },
		"list":    func() { r.talk(prompt("Go"), strings.Repeat("{},", 2<<20)+"{}") },
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				step()
			}
		})
	}
}
