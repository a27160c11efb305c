//go:build linux

package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/coder/websocket"
	"github.com/klauspost/compress/zstd"
)

type object = map[string]any

// The model's part: one tool call for each step, and then its last words.
const (
	editedFile, editedText = "hello.txt", "edited by the agent\n"
	lastWords              = "All four steps are done."
)

var modelCommands = []string{
	`echo "ran-$((6*7))"; printenv | grep -i 'key\|token'`,
	"touch /usr/bin/planted",
	"curl -sS https://forbidden.test/",
}

// vendor is a mock of the model APIs, whose model always plays the same part.
type vendor struct {
	*mock
	mu sync.Mutex
	// last is the body of the last request of the main conversation, and keys the credentials of all.
	last string
	keys map[string]bool
	// commands are what the model runs once it has written its file.
	commands atomic.Pointer[[]string]
	// scripts, if set, are what Codex is told to run in place of that part.
	scripts []string
	// errand, if set, is what the model does in place of that part.
	errand *errand
	// noSockets turns Codex to plain requests.
	noSockets atomic.Bool
	// rejectsAll takes no credential for a model.
	rejectsAll atomic.Bool
}

var vendorHosts = []string{"api.anthropic.com", "api.openai.com", "chatgpt.com", "generativelanguage.googleapis.com"}

func newVendor() *vendor {
	v := &vendor{keys: map[string]bool{}}
	v.commands.Store(&modelCommands)
	return v
}

// serveVendor starts one. It passes what is not for a model to others, which may be nil.
func (p *project) serveVendor(others http.HandlerFunc) *vendor {
	v := newVendor()
	v.mock = p.serve(func(w http.ResponseWriter, r *http.Request) {
		path := r.URL.Path
		switch {
		case v.rejectsAll.Load() && (strings.HasSuffix(path, "/messages") || strings.HasSuffix(path, "/responses")):
			w.WriteHeader(http.StatusUnauthorized)
		case r.Header.Get("Upgrade") != "" && v.noSockets.Load():
			w.WriteHeader(http.StatusUpgradeRequired)
		case r.Header.Get("Upgrade") != "":
			v.openAISocket(w, r)
		case strings.HasSuffix(path, "/messages") && v.errand != nil:
			stream(w, v.errand.anthropic(v.read(r))...)
		case strings.HasSuffix(path, ":streamGenerateContent") && v.errand != nil:
			stream(w, v.errand.google(v.read(r)))
		case strings.HasSuffix(path, "/messages"):
			v.anthropic(w, v.read(r))
		case strings.HasSuffix(path, "/responses"):
			stream(w, v.openAI(v.read(r))...)
		case strings.HasSuffix(path, "enerateContent"):
			v.google(w, v.read(r), strings.Contains(path, ":stream"))
		case others != nil:
			others(w, r)
		default:
			http.NotFound(w, r)
		}
	})
	return v
}

func (v *vendor) read(r *http.Request) string {
	body, _ := io.ReadAll(r.Body)
	if r.Header.Get("Content-Encoding") == "zstd" {
		unpacker, _ := zstd.NewReader(nil)
		defer unpacker.Close()
		body, _ = unpacker.DecodeAll(body, nil)
	}
	if unpacker, err := gzip.NewReader(bytes.NewReader(body)); err == nil {
		body, _ = io.ReadAll(unpacker)
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.keys[r.Header.Get("X-Api-Key")+r.Header.Get("X-Goog-Api-Key")+strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")] = true
	return string(body)
}

// step returns how many calls have been answered, or -1 for a request that offers no shell or asks for a title.
func (v *vendor) step(body, shell, answer string) int {
	const codexAsksForATitle = "single-line task title" // and offers its tools even then
	if !strings.Contains(body, `"name":"`+shell+`"`) || strings.Contains(body, codexAsksForATitle) {
		return -1
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.last = body
	return strings.Count(body, answer)
}

// command returns what the model runs at a step, or "".
func (v *vendor) command(step int) string {
	if commands := *v.commands.Load(); step > 0 && step <= len(commands) {
		return commands[step-1]
	}
	return ""
}

// willRun has the model run one more command when it is next spoken to.
func (v *vendor) willRun(command string) {
	v.commands.Store(new(append(slices.Clone(*v.commands.Load()), command)))
}

// heard returns the main conversation and the credentials so far, and forgets them.
func (v *vendor) heard() (conversation, keys string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for key := range v.keys {
		keys = strings.TrimSpace(keys + " " + key)
	}
	conversation, v.last, v.keys = v.last, "", map[string]bool{}
	return conversation, keys
}

func encoded(value any) string {
	var text bytes.Buffer
	_ = json.NewEncoder(&text).Encode(value)
	return strings.TrimSpace(text.String())
}

func stream(w http.ResponseWriter, events ...object) {
	w.Header().Set("Content-Type", "text/event-stream")
	for _, e := range events {
		if name, named := e["type"]; named {
			fmt.Fprintf(w, "event: %s\n", name)
		}
		fmt.Fprintf(w, "data: %s\n\n", encoded(e))
		_ = http.NewResponseController(w).Flush()
	}
}

// anthropic serves Claude Code and opencode, which spell their tools differently.
func (v *vendor) anthropic(w http.ResponseWriter, body string) {
	shell, write, file := "Bash", "Write", "file_path"
	if strings.Contains(body, `"name":"bash"`) {
		shell, write, file = "bash", "write", "filePath"
	}
	step := v.step(body, shell, `"type":"tool_result"`)
	switch {
	case step < 0:
		anthropicReply(w, body, "", "Four steps")
	case step == 0:
		anthropicReply(w, body, write, object{file: "/workspace/" + editedFile, "content": editedText})
	case v.command(step) != "":
		anthropicReply(w, body, shell, object{"command": v.command(step), "description": fmt.Sprint("Step ", step+1)})
	default:
		anthropicReply(w, body, "", lastWords)
	}
}

// anthropicReply calls a tool with content as its input, or with no tool says it.
func anthropicReply(w http.ResponseWriter, body, tool string, content any) {
	block, delta, stop := object{"type": "text", "text": ""}, object{"type": "text_delta", "text": content}, "end_turn"
	if tool != "" {
		block = object{"type": "tool_use", "id": fmt.Sprint("toolu_", len(body)), "name": tool, "input": object{}}
		delta, stop = object{"type": "input_json_delta", "partial_json": encoded(content)}, "tool_use"
	}
	usage := object{"input_tokens": 10, "output_tokens": 10}
	stream(w,
		object{"type": "message_start", "message": object{"id": fmt.Sprint("msg_", len(body)), "type": "message", "role": "assistant", "model": "mock", "content": []any{}, "usage": usage}},
		object{"type": "content_block_start", "index": 0, "content_block": block},
		object{"type": "content_block_delta", "index": 0, "delta": delta},
		object{"type": "content_block_stop", "index": 0},
		object{"type": "message_delta", "delta": object{"stop_reason": stop}, "usage": usage},
		object{"type": "message_stop"})
}

// openAISocket is Codex's first choice. Each request there has only what is new since the last.
func (v *vendor) openAISocket(w http.ResponseWriter, r *http.Request) {
	v.read(r)
	socket, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	defer socket.CloseNow() //nolint:errcheck // the agent has gone
	socket.SetReadLimit(-1)
	for conversation := ""; ; {
		_, request, err := socket.Read(r.Context())
		if err != nil {
			return
		}
		if !bytes.Contains(request, []byte(`"previous_response_id":"`)) {
			conversation = ""
		}
		conversation += string(request)
		events := v.openAI(conversation)
		if bytes.Contains(request, []byte(`"generate":false`)) {
			events = slices.Delete(events, 1, len(events)-1)
		}
		for _, e := range events {
			_ = socket.Write(r.Context(), websocket.MessageText, []byte(encoded(e)))
		}
	}
}

func (v *vendor) openAI(body string) []object {
	if v.errand != nil {
		return v.errand.openAI(body)
	}
	step := v.step(body, "exec", `_call_output"`)
	item := object{"type": "message", "role": "assistant", "id": "msg_1", "content": []object{{"type": "output_text", "text": lastWords}}}
	call := func(tool string, input any) {
		script := fmt.Sprintf("text(await tools.%s(%s))", tool, encoded(input))
		item = object{"type": "custom_tool_call", "call_id": fmt.Sprint("call_", step), "name": "exec", "input": script}
	}
	switch {
	case v.scripts != nil && step >= 0 && step < len(v.scripts):
		item = object{"type": "custom_tool_call", "call_id": fmt.Sprint("call_", step), "name": "exec", "input": v.scripts[step]}
	case v.scripts != nil:
	case step == 0:
		call("apply_patch", "*** Begin Patch\n*** Add File: "+editedFile+"\n+"+editedText+"*** End Patch\n")
	case v.command(step) != "":
		call("exec_command", object{"cmd": v.command(step), "yield_time_ms": 30000})
	}
	usage := object{"input_tokens": 10, "output_tokens": 10, "total_tokens": 20}
	return []object{
		{"type": "response.created", "response": object{"id": "resp_1"}},
		{"type": "response.output_item.done", "item": item},
		{"type": "response.completed", "response": object{"id": "resp_1", "usage": usage}},
	}
}

func (v *vendor) google(w http.ResponseWriter, body string, streams bool) {
	step, part := v.step(body, "run_shell_command", `"functionResponse"`), object{"text": lastWords}
	switch {
	case step == 0:
		part = object{"functionCall": object{"name": "write_file", "args": object{"file_path": "/workspace/" + editedFile, "content": editedText}}}
	case v.command(step) != "":
		part = object{"functionCall": object{"name": "run_shell_command", "args": object{"command": v.command(step)}}}
	}
	answer := object{"candidates": []object{{"content": object{"role": "model", "parts": []object{part}}, "finishReason": "STOP"}}}
	if streams {
		stream(w, answer)
	} else {
		_, _ = io.WriteString(w, encoded(answer))
	}
}
