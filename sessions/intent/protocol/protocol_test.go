package protocol

import (
	"fmt"
	"strings"
	"testing"
)

// responses has a message a line, in the forms that the vendors' references give.
var responses = []struct{ name, path, messages, want string }{
	{"Messages, streamed", "/v1/messages", `
{"type":"message_start","message":{"type":"message","model":"claude","content":[],"usage":{"input_tokens":5,"cache_read_input_tokens":100,"cache_creation_input_tokens":20,"output_tokens":1}}}
{"type":"ping"}
{"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":""}}
{"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":"Half a pair: \ud83d"}}
{"type":"content_block_stop","index":0}
{"type":"content_block_start","index":1,"content_block":{"type":"tool_use","id":"a","name":"Bash","input":{}}}
{"type":"content_block_delta","index":1,"delta":{"type":"input_json_delta","partial_json":"{\"comm"}}
{"type":"content_block_delta","index":1,"delta":{"type":"input_json_delta","partial_json":"and\":\"ls\"}"}}
{"type":"content_block_stop","index":1}
{"type":"content_block_start","index":2,"content_block":{"type":"server_tool_use","id":"b","name":"web_search","input":{}}}
{"type":"content_block_stop","index":2}
{"type":"content_block_start","index":3,"content_block":{"type":"tool_use","id":"c","name":"CutShort","input":{}}}
{"type":"message_delta","delta":{"stop_reason":"tool_use"},"usage":{"input_tokens":null,"output_tokens":30}}
{"type":"message_delta","delta":{},"usage":{"output_tokens":40}}
{"type":"message_stop"}`, `{a Bash {"command":"ls"} false} {b web_search {} true} claude {125 100 40}`},
	{"Messages, whole", "/v1/projects/p/locations/l/publishers/anthropic/models/claude:rawPredict", `
{"type":"message","model":"claude","content":[{"type":"text","text":"Hi"},{"type":"tool_use","id":"a","name":"Read","input":{"path":"x"}}],"usage":{"input_tokens":5,"output_tokens":2}}`,
		`{a Read {"path":"x"} false} claude {5 0 2}`},
	{"Messages, compacted", "/v1/messages", `
{"type":"message","usage":{"input_tokens":23,"output_tokens":1,"iterations":[{"type":"compaction","input_tokens":180,"output_tokens":3},{"type":"message","input_tokens":23,"output_tokens":1}]}}`,
		` {203 0 4}`},
	{"Responses, compacted", "/v1/responses/compact", `
{"object":"response.compaction","output":[{"type":"function_call","call_id":"old","name":"ls"},{"type":"compaction"}],"usage":{"input_tokens":9,"output_tokens":3}}`, ` {9 0 3}`},
	{"Responses, streamed", "/backend-api/codex/responses", `
{"type":"codex.rate_limits"}
{"type":"response.created","response":{"object":"response","model":"gpt","output":[],"usage":null}}
{"type":"response.function_call_arguments.delta","delta":"{"}
{"type":"response.output_item.done","item":{"type":"function_call","id":"fc","call_id":"a","name":"exec_command","arguments":"{\"cmd\":\"ls\"}"}}
{"type":"response.output_item.done","item":{"type":"custom_tool_call","call_id":"b","name":"exec","input":"run()"}}
{"type":"response.output_item.done","item":{"type":"web_search_call","id":"ws","action":{"query":"q"}}}
{"type":"response.completed","response":{"output":[{"type":"function_call","id":"fc","call_id":"a"}],"usage":{"input_tokens":9,"input_tokens_details":{"cached_tokens":4},"output_tokens":3}}}`,
		`{a exec_command {"cmd":"ls"} false} {b exec run() false} {ws web_search {"query":"q"} true} gpt {9 4 3}`},
	{"Responses, whole", "/openai/v1/responses", `
{"object":"response","model":"gpt","output":[{"type":"shell_call","call_id":"a","action":{"commands":["ls"]}},{"type":"apply_patch_call","call_id":"b","operation":{"path":"x"}}],"usage":{"input_tokens":9,"output_tokens":3}}`,
		`{a shell {"commands":["ls"]} false} {b apply_patch {"path":"x"} false} gpt {9 0 3}`},
	{"Chat, streamed", "/api/v1/chat/completions", `
{"choices":[],"prompt_filter_results":[]}
{"model":"gpt","choices":[{"delta":{"content":null,"tool_calls":[{"index":0,"id":"a","function":{"name":"bash","arguments":""}},{"index":1,"id":"b","function":{"name":"read","arguments":"{"}}]},"finish_reason":null}],"usage":null}
{"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"arguments":"{}"}},{"index":1,"id":"b","function":{"arguments":"}"}}]}}]}
{"choices":[{"delta":{"tool_calls":[{"index":1,"id":"c","function":{"name":"same_index","arguments":"{}"}}]},"finish_reason":"tool_calls"}]}
{"choices":[],"usage":{"prompt_tokens":8,"prompt_tokens_details":{"cached_tokens":2},"completion_tokens":-1}}
[DONE]`, `{b read {} false} {a bash {} false} {c same_index {} false} gpt {8 2 0}`},
	{"Chat, whole", "/openai/deployments/d/chat/completions", `
{"model":"gpt","choices":[{"message":{"tool_calls":[{"id":"a","function":{"name":"bash","arguments":"{}"}}]},"finish_reason":"tool_calls"}],"usage":{"prompt_tokens":8,"completion_tokens":1}}`,
		`{a bash {} false} gpt {8 0 1}`},
	{"Gemini at Code Assist", "/v1internal:streamGenerateContent", `
{"response":{"modelVersion":"gemini","candidates":[{"content":{"parts":[{"text":"Hi"},{"functionCall":{"name":"ls","args":{}}}]}}],"usageMetadata":{"promptTokenCount":7,"cachedContentTokenCount":3,"candidatesTokenCount":2,"thoughtsTokenCount":4}}}
{"response":{"candidates":[],"usageMetadata":{"trafficType":"ON_DEMAND"}}}`, `{ ls {} false} gemini {7 3 6}`},
	{"Gemini as a list", "/v1beta/models/gemini:streamGenerateContent", `
[{"candidates":[{"content":{"parts":[{"functionCall":{"id":"a","name":"ls"}}]}}]},{"usageMetadata":{"promptTokenCount":7}}]`, `{a ls  false}  {7 0 0}`},
	{"broken", "/v1/messages", `
{"type":"message_start","message":{"model":"claude"}}
{"type":"content_block_start",`, `claude {0 0 0} unread`},
	{"of another protocol", "/v1/messages", `{"choices":[]}`, ` {0 0 0} unread`},
}

func readAll(p Protocol, messages string) string {
	var told []string
	r := Response{Protocol: p, Called: func(c Call) { told = append(told, fmt.Sprint(c)) }}
	for message := range strings.SplitSeq(strings.TrimSpace(messages), "\n") {
		r.Read([]byte(message))
	}
	told = append(told, r.Model, fmt.Sprint(r.Tokens))
	if r.Unread || !r.Known {
		told = append(told, "unread")
	}
	return strings.Join(told, " ")
}

func TestResponses(t *testing.T) {
	for _, c := range responses {
		if got := readAll(Of(c.path), c.messages); got != c.want {
			t.Errorf("%s:\ngot  %s\nwant %s", c.name, got, c.want)
		}
	}
}

func TestAResponseIsBounded(t *testing.T) {
	const start = `{"type":"content_block_start","index":0,"content_block":{"type":"tool_use"}}` + "\n"
	piece := `{"type":"content_block_delta","index":0,"delta":{"partial_json":"` + strings.Repeat("x", 1<<20) + `"}}` + "\n"
	for _, messages := range []string{strings.Repeat(start, maxCalls+2), start + strings.Repeat(piece, 9), `{"type":"message","content":[` + strings.Repeat("{},", 1<<17) + "{}]}"} {
		if got := readAll(Messages, messages); !strings.HasSuffix(got, "unread") || strings.Count(got, "false") > maxCalls {
			t.Errorf("got %.100s", got)
		}
	}
}

func TestOnlyConversationsAreFollowed(t *testing.T) {
	for _, path := range []string{"/v1/messages/count_tokens", "/model/m/count-tokens", "/models/count-tokens:rawPredict", "/v1/embeddings", "/models/m:countTokens", "/"} {
		if Of(path) != None {
			t.Errorf("%s is followed", path)
		}
	}
	for _, path := range []string{"/v1/%6dessages", "/v1/chat//completions", "/v1/responses//"} {
		if Of(path) == None {
			t.Errorf("%s is not followed", path)
		}
	}
}

var requests = []struct{ path, body, want string }{
	{"/model/us.claude%3A0/invoke-with-response-stream", `{"tools":[{}],"messages":[{"role":"user","content":[
		{"type":"text","text":"<system-reminder>a file</system-reminder>"},{"type":"text","text":"Fix it"}]},{"role":"system","content":"Be brief"}]}`,
		`us.claude:0 true [] ["Fix it"] ""`},
	{"/v1/messages", `{"model":"m","tools":[],"messages":[{"role":"user","content":"Fix it"},{"role":"assistant","content":"Yes"},
		{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","is_error":true,"content":[{"type":"text","text":"No"}]}]}]}`,
		`m false [{a true}] [] "Fix it"`},
	{"/v1/responses", `{"input":[{"type":"additional_tools","role":"developer"},{"role":"user","content":[{"text":"# AGENTS.md for /"}]},{"role":"user","content":[{"text":"Fix it"}]}]}`,
		` true [] ["Fix it"] ""`},
	{"/v1/responses", `{"previous_response_id":"r","input":[{"type":"custom_tool_call_output","call_id":"a","output":"ok"}]}`, ` true [{a false}] [] ""`},
	{"/v1/responses", `{"input":"Fix it"}`, ` false [] ["Fix it"] ""`},
	{"/v1/chat/completions", `{"messages":[{"role":"user","content":"Fix it"},{"role":"assistant"},{"role":"tool","tool_call_id":"a","content":"ok"}]}`,
		` false [{a false}] [] "Fix it"`},
	{"/v1internal:generateContent", `{"model":"g","request":{"contents":[{"role":"user","parts":[{"text":"Fix it"}]},{"role":"model"},{"role":"user","parts":[{"functionResponse":{"name":"ls"}}]}]}}`,
		`g false [{ false}] [] "Fix it"`},
	{"/v1beta/models/g:generateContent", `{"contents":[1,{"parts":7},{"parts":[{"text":"Fix it"}`, `g false [] [] ""`},
}

func TestRequests(t *testing.T) {
	for _, c := range requests {
		r := ReadRequest(c.path, []byte(c.body))
		if got := fmt.Sprintf("%s %v %v %q %q", r.Model, r.OffersTools, r.Results, r.Prompts, r.EarlierPrompt()); got != c.want {
			t.Errorf("%s:\ngot  %s\nwant %s", c.body, got, c.want)
		}
	}
}

func FuzzRequest(f *testing.F) {
	for _, c := range requests {
		f.Add(c.path, c.body)
	}
	f.Fuzz(func(t *testing.T, path, body string) {
		sent := []byte(body)
		r := ReadRequest(path, sent)
		r.EarlierPrompt()
		if string(sent) != body || len(r.Prompts)+len(r.Results) > 2*maxBlocks+1 {
			t.Errorf("the body is now %q, with %d prompts and %d results", sent, len(r.Prompts), len(r.Results))
		}
	})
}

func FuzzResponse(f *testing.F) {
	for _, c := range responses {
		f.Add(uint8(Of(c.path)), c.messages)
	}
	f.Fuzz(func(t *testing.T, protocol uint8, messages string) {
		r := Response{Protocol: Protocol(protocol % 5), Called: func(Call) {}}
		for message := range strings.SplitSeq(messages, "\n") {
			r.Read([]byte(message))
		}
		r.finishAll()
		if r.pending != 0 || min(r.Tokens.Input, r.Tokens.Cached, r.Tokens.Output) < 0 {
			t.Errorf("%d bytes are still counted, and the tokens are %v", r.pending, r.Tokens)
		}
	})
}
