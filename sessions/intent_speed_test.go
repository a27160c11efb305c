//go:build linux

package sessions_test

import (
	"fmt"
	"io"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"atelier/sessions"
	"atelier/sessions/control"
	"atelier/sessions/event"
	"atelier/sessions/journal"
	"atelier/sessions/journal/texts"
	"atelier/sessions/scratch"
	"atelier/sessions/sessionstest"
	"atelier/vm/vmtest"
)

// talkTo returns a session's way to a model, on a connection that is kept open. That reads
// a whole answer, and returns how long its first byte took.
func talkTo(b *testing.B, model http.HandlerFunc) (*sessionstest.Workstation, func(path, body string) time.Duration) {
	w := sessionstest.Start(b, options{Services: scratch.Services{"api.anthropic.com": model}})
	id := w.Launch(allowing(w.Script("sleep"), "api.anthropic.com"))
	var p *vmtest.Process
	w.Until("the command", func() bool { p = w.Guest().Process(id); return p != nil })
	client := p.HTTP()
	client.Transport.(*http.Transport).DisableKeepAlives = false
	b.Cleanup(client.CloseIdleConnections)
	return w, func(path, body string) time.Duration {
		began := time.Now()
		response := must(client.Post("https://api.anthropic.com"+path, "application/json", strings.NewReader(body)))
		defer response.Body.Close()
		must(response.Body.Read(make([]byte, 1)))
		waited := time.Since(began)
		must(io.Copy(io.Discard, response.Body))
		return waited
	}
}

// conversation is a request of about that size.
func conversation(size int) string {
	step := `,{"role":"assistant","content":"Yes"},{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":"` + strings.Repeat(`ok\n`, 500) + `"}]}`
	return `{"tools":[{"name":"Bash"}],"messages":[{"role":"user","content":"Fix it"}` + strings.Repeat(step, size/len(step)) + `]}`
}

// streamAnswer writes about that much text, and then calls a tool.
func streamAnswer(w http.ResponseWriter, r *http.Request, size int) {
	_, _ = io.Copy(io.Discard, r.Body)
	w.Header().Set("Content-Type", "text/event-stream")
	_, _ = io.WriteString(w, `data: {"type":"message_start","message":{"model":"mock","usage":{"input_tokens":1}}}`+"\n\n")
	_ = http.NewResponseController(w).Flush()
	const delta = `data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"some words"}}` + "\n\n"
	_, _ = io.WriteString(w, strings.Repeat(delta, size/len(delta))+
		`data: {"type":"content_block_start","index":1,"content_block":{"type":"tool_use","id":"a","name":"Bash","input":{"command":"go test ./..."}}}`+"\n\n"+
		`data: {"type":"content_block_stop","index":1}`+"\n\n")
}

// The gateway judges requests to both paths alike, and follows the conversation only at the first.
// The model answers at once, so nothing hides the time that it takes to read the request.
func BenchmarkFirstByteOfAStream(b *testing.B) {
	_, post := talkTo(b, func(w http.ResponseWriter, r *http.Request) { streamAnswer(w, r, 0) })
	for _, size := range []int{100 << 10, 1 << 20} {
		b.Run(fmt.Sprint(size>>10, "KiB"), func(b *testing.B) {
			body, waits := conversation(size), map[string][]time.Duration{}
			for b.Loop() {
				for i := range 400 {
					path := []string{"/v1/messages", "/v1/messages/count_tokens"}[i%2]
					waits[path] = append(waits[path], post(path, body))
				}
			}
			median := func(path string) float64 {
				return slices.Sorted(slices.Values(waits[path]))[len(waits[path])/2].Seconds() * 1e3
			}
			b.ReportMetric(median("/v1/messages/count_tokens"), "ms-unfollowed")
			b.ReportMetric(median("/v1/messages")-median("/v1/messages/count_tokens"), "ms-later")
		})
	}
}

// Each exchange is 100 kB, half of it each way.
func BenchmarkMemoryOverAConversation(b *testing.B) {
	w, post := talkTo(b, func(w http.ResponseWriter, r *http.Request) { streamAnswer(w, r, 50_000) })
	body := conversation(52_000)
	heapAfter := func(exchanges int) float64 {
		for range exchanges {
			post("/v1/messages", body)
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // the second empties the pools
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / (1 << 20)
	}
	for b.Loop() {
		b.ReportMetric(heapAfter(100), "MiB-at-10MB")
		b.ReportMetric(heapAfter(900), "MiB-at-100MB")
		b.ReportMetric(heapAfter(1000), "MiB-at-200MB")
	}
	if used := w.Session("1").Tokens.Input; used < 1999 {
		b.Fatalf("only %d responses were followed", used)
	}
}

// Each call has a response, a request to the model, two commands, and a denial or a changed file.
func BenchmarkTimelineOf10000Calls(b *testing.B) {
	w := sessionstest.New(b, options{})
	log, stored := must(journal.Open(w.Project.JournalDir())), texts.Writer{Dir: w.Project.TextsDir()}
	record := func(e event.Event) uint64 {
		// A session's budget would not take these all at once, and each workspace has its own.
		e.Session, e.Workspace = "1", fmt.Sprint("w", e.Turn)
		return must(stored.Add(e.Text, func() event.Event { return log.Record(e) })).Seq
	}
	record(event.Event{Kind: event.Session, Action: event.Start})
	var turn, call uint64
	for i := range 10_000 {
		if i%50 == 0 {
			turn = record(event.Event{Kind: event.Turn, Action: event.Typed, Text: "Make the tests pass"})
		}
		command := fmt.Sprint("go test ./package", i)
		call = record(event.Event{Kind: event.Tool, Turn: turn, Call: "Bash", Text: command})
		record(event.Event{Kind: event.Usage, Turn: turn, Model: fmt.Sprint("model", i%50), Tokens: event.Tokens{Input: 50_000, Output: 100}})
		record(event.Event{Kind: event.Egress, Turn: turn, Verdict: event.Allow, Target: "api.anthropic.com:443", Path: fmt.Sprint("/v1/messages?", i), Exe: "/usr/bin/claude"})
		for _, words := range [][]string{{"bash", "-c", strings.Repeat("source snapshot && ", 12) + command}, strings.Fields(command)} {
			record(event.Event{Kind: event.Session, Action: event.Exec, Turn: turn, Cause: call, Exe: "/usr/bin/" + words[0], Command: words, Parents: []string{"claude"}})
		}
		record(event.Event{Kind: []event.Kind{event.Denial, event.Change}[i%2], Turn: turn, Cause: call, Target: fmt.Sprint("src/file", i)})
	}
	must(0, log.Close())

	open := func(b *testing.B, client control.Client) {
		timeline := must(control.ReadTimeline.Call(b.Context(), client, "1"))
		if last := timeline.Turns[200].Calls[49]; last.Tally.Commands != 2 || last.Summary == "" {
			b.Fatalf("the last call is %+v", last)
		}
	}
	connected := func(b *testing.B, use func(control.Client)) {
		client, done, err := sessions.Connect(b.Context(), w.Project)
		must(0, err)
		use(client)
		must(0, done())
	}
	b.Run("first", func(b *testing.B) {
		for b.Loop() {
			b.StopTimer()
			connected(b, func(client control.Client) {
				b.StartTimer()
				open(b, client)
				b.StopTimer()
			})
			b.StartTimer()
		}
	})
	connected(b, func(client control.Client) {
		open(b, client)
		b.Run("again", func(b *testing.B) {
			for b.Loop() {
				open(b, client)
			}
		})
		b.Run("effects", func(b *testing.B) {
			for b.Loop() {
				must(control.ReadEffects.Call(b.Context(), client, control.EffectsRequest{Session: "1", Call: call}))
			}
		})
	})
}
