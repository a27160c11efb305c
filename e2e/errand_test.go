//go:build linux

package e2e

import (
	"fmt"
	"strings"
)

// An errand is a long part for a model, with calls side by side, in the background and by subagents.
// Each call has a mark such as m007x, which all that it starts, writes or is refused has too.
type errand struct {
	main [][]deed
	// subagents has the steps of each, by its prompt.
	subagents map[string][][]deed
	marks     int
}

// deed is one tool call. It has a command, a file to write or a prompt for a subagent.
type deed struct {
	mark, command, file, prompt string
	// background asks the tool itself to leave the command running.
	background bool
}

const (
	errandRequest = "Tidy the workshop, please."
	// errandScript does what no call spells out.
	errandScript = "touch /usr/bin/$1\nmkdir /etc/$1\necho made > built-$1.txt\n"
)

func (e *errand) mark() string {
	e.marks++
	return fmt.Sprintf("m%03dx", e.marks)
}

func (e *errand) run(command string) deed {
	mark := e.mark()
	return deed{mark: mark, command: strings.ReplaceAll(command, "MARK", mark)}
}

func (e *errand) write() deed {
	mark := e.mark()
	return deed{mark: mark, file: mark + ".txt"}
}

func newErrand(withSubagents bool) *errand {
	e := &errand{subagents: map[string][][]deed{}}
	for range 4 {
		lasting := e.run("sleep 2; touch /usr/bin/MARK")
		lasting.background = true
		e.main = append(e.main,
			[]deed{e.run("(sleep 3; touch /usr/bin/MARK; echo late > MARK.txt) > /dev/null 2>&1 &"), lasting},
			[]deed{e.run("ls /usr/MARK 2>&1 | grep -c MARK"), e.run("cat /usr/MARK"), e.run("ls -d MARK"), e.write()},
			[]deed{e.run(`echo "it's \"quoted\"" > MARK.txt && mkdir /usr/MARK`), e.run("sh job.sh MARK"), e.run("touch /usr/bin/MARK")},
			[]deed{e.run("curl -sS http://forbidden.test/MARK"), e.run("cat > MARK.txt <<'END'\nsome lines\nEND\nrm /usr/bin/ls MARK"), e.write()},
			[]deed{e.run("touch /usr/bin/MARK # " + strings.Repeat("long ", 500))})
	}
	// Nothing tells these two apart, so their ties have to be marked as guesses.
	twin := e.run("ls /usr/MARK")
	e.main = append(e.main, []deed{twin, twin})
	if withSubagents {
		var delegated []deed
		for range 2 {
			mark := e.mark()
			prompt := "Do the side job " + mark
			e.subagents[prompt] = [][]deed{{e.run("touch /usr/bin/MARK"), e.write()}, {e.run("sh job.sh MARK")}}
			delegated = append(delegated, deed{mark: mark, prompt: prompt})
		}
		e.main = append(e.main, delegated)
	}
	e.main = append(e.main, []deed{e.run("sleep 4; ls MARK")}) // for what still runs in the background
	return e
}

// next returns the step that follows the results in a conversation. It has no deeds at the end, or if no shell is offered.
func (e *errand) next(body, shell, result string) []deed {
	if !strings.Contains(body, `"name":"`+shell+`"`) {
		return nil
	}
	steps := e.main
	for prompt, own := range e.subagents {
		if strings.Contains(body, prompt) && !strings.Contains(body, errandRequest) {
			steps = own
		}
	}
	done := strings.Count(body, result)
	for _, step := range steps {
		if done <= 0 {
			return step
		}
		done -= len(step)
	}
	return nil
}

// Each response has used this many tokens.
const errandInput, errandOutput = 1000, 20

// anthropic serves Claude Code and opencode, which spell their tools differently.
func (e *errand) anthropic(body string) []object {
	shell, write, file, delegate, kind := "Bash", "Write", "file_path", "Agent", "general-purpose"
	if strings.Contains(body, `"name":"bash"`) {
		shell, write, file, delegate, kind = "bash", "write", "filePath", "task", "general"
	}
	events := []object{{"type": "message_start", "message": object{
		"id": fmt.Sprint("msg_", len(body)), "type": "message", "role": "assistant", "model": "mock", "content": []any{},
		"usage": object{"input_tokens": errandInput, "output_tokens": 1},
	}}}
	add := func(index int, block object, deltas ...object) {
		events = append(events, object{"type": "content_block_start", "index": index, "content_block": block})
		for _, delta := range deltas {
			events = append(events, object{"type": "content_block_delta", "index": index, "delta": delta})
		}
		events = append(events, object{"type": "content_block_stop", "index": index})
	}
	step, stop := e.next(body, shell, `"type":"tool_result"`), "tool_use"
	for i, d := range step {
		tool, input := shell, object{"command": d.command, "description": "A step"}
		switch {
		case d.file != "":
			tool, input = write, object{file: "/workspace/" + d.file, "content": editedText}
		case d.prompt != "":
			tool, input = delegate, object{"description": "Job " + d.mark, "prompt": d.prompt, "subagent_type": kind}
		case d.background && shell == "Bash":
			input["run_in_background"] = true
		}
		text := encoded(input)
		add(i, object{"type": "tool_use", "id": fmt.Sprint("toolu_", d.mark, i), "name": tool, "input": object{}},
			object{"type": "input_json_delta", "partial_json": text[:9]}, object{"type": "input_json_delta", "partial_json": text[9:]})
	}
	if step == nil {
		stop = "end_turn"
		add(0, object{"type": "text", "text": ""}, object{"type": "text_delta", "text": lastWords})
	}
	return append(events, object{"type": "message_delta", "delta": object{"stop_reason": stop}, "usage": object{"output_tokens": errandOutput}}, object{"type": "message_stop"})
}

func (e *errand) openAI(body string) []object {
	events := []object{{"type": "response.created", "response": object{"id": "resp_1"}}}
	step := e.next(body, "exec", `_call_output"`)
	for i, d := range step {
		script := fmt.Sprintf("text(await tools.exec_command({cmd: %s, yield_time_ms: 30000}))", encoded(d.command))
		switch {
		case d.file != "":
			script = fmt.Sprintf("text(await tools.apply_patch(%s))", encoded("*** Begin Patch\n*** Add File: "+d.file+"\n+"+editedText+"*** End Patch\n"))
		case d.background:
			script = strings.Replace(script, "30000", "250", 1)
		}
		item := object{"type": "custom_tool_call", "call_id": fmt.Sprint("call_", d.mark, i), "name": "exec", "input": script}
		events = append(events, object{"type": "response.output_item.done", "item": item})
	}
	if step == nil {
		item := object{"type": "message", "role": "assistant", "id": "msg_1", "content": []object{{"type": "output_text", "text": lastWords}}}
		events = append(events, object{"type": "response.output_item.done", "item": item})
	}
	usage := object{"input_tokens": errandInput, "output_tokens": errandOutput, "total_tokens": errandInput + errandOutput}
	return append(events, object{"type": "response.completed", "response": object{"id": "resp_1", "usage": usage}})
}

func (e *errand) google(body string) object {
	var parts []object
	for _, d := range e.next(body, "run_shell_command", `"functionResponse"`) {
		call := object{"name": "run_shell_command", "args": object{"command": d.command, "is_background": d.background}}
		if d.file != "" {
			call = object{"name": "write_file", "args": object{"file_path": "/workspace/" + d.file, "content": editedText}}
		}
		parts = append(parts, object{"functionCall": call})
	}
	if parts == nil {
		parts = []object{{"text": lastWords}}
	}
	return object{
		"candidates":    []object{{"content": object{"role": "model", "parts": parts}, "finishReason": "STOP"}},
		"usageMetadata": object{"promptTokenCount": errandInput, "candidatesTokenCount": errandOutput},
	}
}
