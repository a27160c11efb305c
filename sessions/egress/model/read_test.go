package model

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// summary spells what Read finds, or its error.
func summary(path, body string) string {
	found, err := Read(path, []byte(body))
	if err != nil {
		return "error: " + err.Error()
	}
	var parts []string
	for _, contact := range found.Contacts {
		parts = append(parts, contact.Method+" "+contact.URL().String())
	}
	if found.Unbounded != "" {
		parts = append(parts, "any: "+found.Unbounded)
	}
	if found.Searches {
		parts = append(parts, "search")
	}
	return strings.Join(parts, ", ")
}

func inMessage(block string) string {
	return `{"messages":[{"role":"user","content":[` + block + `]}]}`
}
func inInput(item string) string  { return `{"input":[` + item + `]}` }
func inParts(part string) string  { return `{"contents":[{"parts":[` + part + `]}]}` }
func withTool(tool string) string { return `{"tools":[` + tool + `]}` }

// reaching follows the types in each vendor's SDK.
var reaching = [][2]string{
	// Anthropic
	{`{"mcp_servers":[{"type":"url","name":"a","url":"https://x.test/mcp"}]}`, "POST https://x.test/mcp"},
	{`{"mcp_servers":[{"name":"a"}]}`, "any: an MCP server with no URL"},
	{inMessage(`{"type":"image","source":{"type":"url","url":"https://x.test/a.png?q=1#f"}}`), "GET https://x.test/a.png?q=1"},
	{inMessage(`{"type":"tool_result","content":[{"type":"document","source":{"url":"HTTP://X.test.:8080","type":"url"}}]}`), "GET http://x.test:8080/"},
	{inMessage(`{"type":"document","source":{"type":"content","content":[{"type":"image","source":{"url":"https://x.test/b"}}]}}`), "GET https://x.test/b"},
	{inMessage(`{"type":"web_fetch_tool_result","content":{"type":"web_fetch_result","url":"https://old.test","content":{"source":{"url":"https://x.test/c"}}}}`), "GET https://x.test/c"},
	{inMessage(`{"type":"tool_addition","tool":{"type":"tool_definition","definition":{"type":"web_fetch_20260318","name":"web_fetch"}}}`), "any: web_fetch_20260318"},
	{withTool(`{"name":"web_fetch","type":"web_fetch_20250910","allowed_domains":[]}`), "any: web_fetch_20250910"},
	{withTool(`{"allowed_domains":["x.test/blog"],"type":"web_fetch_20250910"}`), "GET https://x.test/, GET https://*.x.test/"},
	{withTool(`{"type":"web_search_20250305","name":"web_search","allowed_domains":["x.test"]}`), "search"},
	{`{"requests":[{"params":{"mcp_servers":[{"url":"https://x.test/"}]}}]}`, "POST https://x.test/"},
	// OpenAI
	{withTool(`{"type":"mcp","server_label":"a","server_url":"https://x.test/sse"}`), "POST https://x.test/sse"},
	{withTool(`{"type":"mcp","connector_id":"connector_gmail"}`), "any: mcp"},
	{inInput(`{"type":"additional_tools","tools":[{"type":"namespace","tools":[{"type":"mcp","server_url":"https://x.test/"}]}]}`), "POST https://x.test/"},
	{inInput(`{"role":"user","content":[{"type":"input_image","image_url":"https://x.test/i"},{"type":"input_file","file_url":"https://x.test/f"}]}`), "GET https://x.test/i, GET https://x.test/f"},
	{inInput(`{"type":"computer_call_output","output":{"image_url":"https://x.test/s"}}`), "GET https://x.test/s"},
	{inMessage(`{"type":"image_url","image_url":{"url":"https://x.test/i"}},{"image_url":{"url":"https://x.test/i"}}`), "GET https://x.test/i"},
	{withTool(`{"type":"image_generation","input_image_mask":{"image_url":"https://x.test/m"}}`), "GET https://x.test/m"},
	{withTool(`{"type":"shell","environment":{"type":"container_auto","network_policy":{"type":"allowlist","allowed_domains":["x.test"]}}}`), "POST https://x.test/"},
	{withTool(`{"type":"shell","environment":{"type":"container_reference","container_id":"c"}}`), "any: a stored container"},
	{withTool(`{"type":"code_interpreter","container":"cntr_1"}`), "any: a stored container"},
	{withTool(`{"type":"code_interpreter","container":{"network_policy":{"type":"open"}}}`), "any: a container with a network"},
	{withTool(`{"type":"web_search"}`), "search"},
	{withTool(`{"type":"web_search_preview"}`), "any: web_search_preview"},
	{`{"web_search_options":{}}`, "search"},
	{`{"prompt":{"id":"pmpt_1","variables":{"a":{"image_url":"https://x.test/v"}}}}`, "GET https://x.test/v, any: a stored prompt"},
	{`{"type":"response.create","response":{"input":[{"content":[{"image_url":"https://x.test/r"}]}]}}`, "GET https://x.test/r"},
	// Gemini
	{inParts(`{"fileData":{"fileUri":"https://x.test/v"}},{"file_data":{"file_uri":"https://x.test/w"}}`), "GET https://x.test/v, GET https://x.test/w"},
	{inParts(`{"functionResponse":{"parts":[{"fileData":{"fileUri":"gs://bucket/a"}}]}}`), "GET https://bucket.gs.invalid/a"},
	{`{"outputUriPrefix":"gs://my_bucket/a b"}`, "PUT https://my_bucket.gs.invalid/a%20b"},
	{inParts(`{"fileData":{"fileUri":"ftp://x.test/a"}}`), "any: a ftp:// address"},
	{`{"tools":{"url_context":{}}}`, "any: urlcontext"},
	{`{"generateContentRequest":{"tools":[{"name":"a","urlContext":null}]}}`, "any: urlcontext"},
	{withTool(`{"googleSearch":{}}`), "search"},
	{withTool(`{"mcpServers":[{"streamableHttpTransport":{"url":"https://x.test/mcp"}}]}`), "POST https://x.test/mcp"},
	{withTool(`{"retrieval":{"externalApi":{"endpoint":"https://x.test/q"}}}`), "POST https://x.test/q, any: retrieval"},
	// Bedrock
	{inMessage(`{"image":{"source":{"s3Location":{"uri":"s3://pay.roll/a"}}}}`), "GET https://pay.roll.s3.invalid/a"},
	{`{"input":{"invokeModel":{"body":"` + base64.StdEncoding.EncodeToString([]byte(`{"uri":"s3://b/a"}`)) + `"}}}`, "PUT https://b.s3.invalid/a"},
	// Gateways
	{inMessage(`{"type":"file","file":{"file_data":"https://x.test/a.pdf"}}`), "GET https://x.test/a.pdf"},
	{`{"plugins":[{"id":"web"},{"id":"web-fetch"}]}`, "any: the plugin web-fetch, search"},
	{`{"api_base":"https://x.test/v1"}`, "POST https://x.test/v1"},
	{`{"azure_endpoint":"https://x.test/a","langfuse_host":"https://x.test/b"}`, "POST https://x.test/a, POST https://x.test/b"},
	{withTool(`{"type":"function","urlContext":{}}`), "any: urlcontext"},
	{withTool(`{"type":"function","googleSearch":{}}`), "search"},
	// What is new, or spelt to be missed
	{withTool(`{"type":"telephone_20300101"}`), "any: telephone_20300101"},
	{inMessage(`{"type":"hologram","hologram_urls":["https://x.test/h"]}`), "GET https://x.test/h"},
	{`{"MCP_Servers":[{"\u0075rl":"https:\/\/x.test\/"}]}`, "POST https://x.test/"},
	{inMessage(`{"image_url":{"type":"web_search_result","url":"https://x.test/"}}`), "GET https://x.test/"},
	{`{"type":"tool_use","input":[{"content":[{"image_url":"https://x.test/"}]}]}`, "GET https://x.test/"},
}

var harmless = []string{
	inMessage(`{"type":"text","text":"see https://x.test and {\"url\":\"https://x.test\"} cut \ud83d","citations":[{"url":"https://x.test"}]}`),
	inMessage(`{"type":"tool_use","input":{"url":"https://x.test","URL":1,"tools":[{"type":"mcp"}],"é":1}}`),
	inMessage(`{"type":"web_search_tool_result","content":[{"url":"https://me@x.test","type":"web_search_result"}]}`),
	inMessage(`{"type":"search_result","source":"https://x.test"},{"type":"image_url","image_url":{"url":"data:image/png;base64,AAAA"}}`),
	inMessage(`{"type":"file","file":{"file_id":"file-1","file_data":"AAAA/+=="}}`),
	inInput(`{"type":"web_search_call","action":{"type":"open_page","url":"https://x.test"}},{"type":"function_call","arguments":"{\"url\":\"https://x.test\"}"}`),
	inParts(`{"functionCall":{"args":{"url":"https://x.test"}}},{"functionResponse":{"response":{"fileUri":"https://x.test"}}}`),
	withTool(`{"name":"Fetch","input_schema":{"properties":{"url":{"type":["string","null"],"default":"https://x.test"},"-i":{},"i":{}}}}`),
	withTool(`{"type":"function","function":{"parameters":{"url":"https://x.test"}}},{"type":"code_execution_20250825"},{"type":"shell","environment":{"type":"local"}}`),
	withTool(`{"functionDeclarations":[{"parametersJsonSchema":{"properties":{"tools":{"type":"array"}}}}]},{"codeExecution":{}}`),
	`{"metadata":{"repo_url":"git@x.test:a"},"tool_choice":{"tools":[{"type":"mcp"}]},"text":{"format":{"schema":{"url":"https://x.test"}}}}`,
}

var unclear = [][2]string{
	{`{"tools":[],"tools":[]}`, `"tools" twice`},
	{`{"mcp_servers":[],"mcpServers":[]}`, "in different spellings"},
	{inMessage(`{"input":{"a":1,"a":2}}`), `"a" twice`},
	{`{"tool\u017f":[]}`, "not plain ASCII"},
	{`{"tools\u0000":[]}`, "not plain ASCII"},
	{`{"uri":"s3://me@bucket/a"}`, "one bucket"},
	{`{"input":{"invokeModel":{"body":"e30 ="}}}`, "not base64"},
	{`{} {}`, "something follows"},
	{"\ufeff{}", "not a JSON object"},
	{`[{}]`, "not a JSON object"},
	{`{'a':1}`, "not valid JSON"},
	{`{"a":[1,],/**/"b":NaN}`, "not valid JSON"},
	{`{"a":[`, "not valid JSON"},
	{"{\"a\":\"\xff\"}", "not UTF-8"},
	{withTool(`{"type":["web_search"],"name":"a"}`), "not text"},
	{withTool(`{"type":"web_search","externalWebAccess":false}`), "pass over"},
	{withTool(`{"type":"web_fetch_20250910","Allowed_Domains":["ok.test"]}`), "pass over"},
	{withTool(`{"type":"web_fetch_20250910","allowed_domains":["*"]}`), "other than a domain"},
	{`{"a":` + strings.Repeat("[", 20_000), "not valid JSON"},
}

func TestWhatReachesOutIsFound(t *testing.T) {
	for _, c := range reaching {
		if got := summary("/v1/messages", c[0]); got != c[1] {
			t.Errorf("%s: got %q, want %q", c[0], got, c[1])
		}
	}
}

func TestTextAndDataAreNoRequests(t *testing.T) {
	for _, body := range harmless {
		if got := summary("/v1/messages", body); got != "" {
			t.Errorf("%s: %s", body, got)
		}
	}
}

func TestWhatParsersDisagreeOnIsRefused(t *testing.T) {
	cases := slices.Clone(unclear)
	for _, address := range []string{
		`https://ok.test@x.test/`, `https://ok.test\\@x.test/`, `https://ok.test#@x.test/`, `https://ok.test\t.x.test/`, ` https://x.test/`, `//x.test/`, `x.test/a`,
		`https:/x.test`, `https://0x7f.1/`, `https://ok%2etest/`, `https://ök.test/`, `https://ok.test/a\\..\\b`, `https://ok.test:0/`, `DATA:,a`,
	} {
		cases = append(cases, [2]string{inMessage(`{"source":{"url":"` + address + `"}}`), "not a plain http(s) URL"})
	}
	for _, c := range cases {
		if got := summary("/v1/messages", c[0]); !strings.HasPrefix(got, "error: ") || !strings.Contains(got, c[1]) {
			t.Errorf("%.100s: got %q, want an error with %q", c[0], got, c[1])
		}
	}
}

func TestLimitsOfARequest(t *testing.T) {
	many := func(format string, n int) string {
		var items []string
		for i := range n {
			items = append(items, fmt.Sprintf(format, i))
		}
		return strings.Join(items, ",")
	}
	for body, wanted := range map[string]string{
		inMessage(many(`{"image_url":"https://x.test/%d"}`, MaxContacts+1)): "over 1000 addresses",
		withTool(many(`{"type":"web_search","n":%d}`, maxSearchTools+1)):    "over 16 web_search tools",
		"{" + many(`"a%d":1`, maxMembers+1) + "}":                           "over 256 members",
		inMessage(many(`{"a%d":1}`, maxNames)):                              "over 4096 different names",
	} {
		if got := summary("/v1/messages", body); !strings.Contains(got, wanted) {
			t.Errorf("got %.100q, want %q", got, wanted)
		}
	}
}

func TestCodexSearch(t *testing.T) {
	for body, wanted := range map[string]string{
		`{"commands":{"search_query":[{"q":"https://x.test","domains":["x.test"]}],"open":[{"ref_id":"turn0search1"}]}}`: "search",
		`{"commands":{"find":[{"ref_id":"https://x.test/a"}]}}`:                                                          "GET https://x.test/a, search",
		`{"commands":{"time":[{"utc_offset":"+03:00"}],"response_length":"short"}}`:                                      "search",
		`{"commands":{"time":[{}],"visit":[{"page":"https://x.test"}]}}`:                                                 "any: the search step visit, search",
		`{"commands":{"time":[{}],"open":["https://x.test"]}}`:                                                           "any: a search step in words, search",
		`{"commands":{"open":[],"response_length":"short"}}`:                                                             "any: a search that does not list its steps",
		`{"commands":{},"web_search_options":{}}`:                                                                        "any: a search that does not list its steps, search",
		`{"input":"open x.test"}`:                                                                                        "any: a search that does not list its steps",
	} {
		if got := summary("/v1/alpha/%73earch", body); got != wanted {
			t.Errorf("%s: got %q, want %q", body, got, wanted)
		}
	}
}

func TestSearchIsHeldToTheIndex(t *testing.T) {
	const body = `{"tools":[{"type":"web_search"},{"external_web_access": true ,"type":"web_search"},{"type":"web_search","external_web_access":false},{"name":"a"}]}`
	const wanted = `{"tools":[{"external_web_access":false,"type":"web_search"},{"external_web_access": false ,"type":"web_search"},{"type":"web_search","external_web_access":false},{"name":"a"}]}`
	found, err := Read("/v1/responses", []byte(body))
	if got := string(found.SearchOnly([]byte(body))); err != nil || got != wanted {
		t.Errorf("got %s, %v", got, err)
	}
}

// FuzzRead checks Read against a second parser: what that makes of a body, written out afresh in
// another order, has to reach the same places.
func FuzzRead(f *testing.F) {
	for _, c := range slices.Concat(reaching, unclear) {
		f.Add(c[0])
	}
	for _, body := range harmless {
		f.Add(body)
	}
	reach := func(found Request) string {
		var places []string
		for _, contact := range found.Contacts {
			places = append(places, fmt.Sprint(contact.Method, contact.URL(), contact.AnyPath))
		}
		return fmt.Sprint(slices.Sorted(slices.Values(places)), found.Unbounded != "", found.Searches, found.OpensPages())
	}
	f.Fuzz(func(t *testing.T, body string) {
		found, err := Read("/v1/messages", []byte(body))
		if err != nil {
			return
		}
		var parsed any
		decoder := json.NewDecoder(strings.NewReader(body))
		decoder.UseNumber()
		if err := decoder.Decode(&parsed); err != nil {
			t.Fatalf("accepted what is not JSON: %v", err)
		}
		afresh, _ := json.Marshal(parsed)
		if again, err := Read("/v1/messages", afresh); err != nil || reach(again) != reach(found) {
			t.Errorf("%s reaches %s, and %s reaches %s (%v)", body, reach(found), afresh, reach(again), err)
		}
		if closed, err := Read("/v1/messages", found.SearchOnly([]byte(body))); err != nil || closed.OpensPages() {
			t.Errorf("the search still opens pages (%v)", err)
		}
	})
}

// conversation is a request of 1 MB, made of turns whose tool results have about this many bytes.
func conversation(resultSize int) []byte {
	result, _ := json.Marshal(strings.Repeat("\tif err := f(\"é\"); err != nil { // https://x.test\n", resultSize/50))
	turn := `{"role":"assistant","content":[{"type":"tool_use","id":"toolu_1","name":"Bash","input":{"command":"go test ./..."}}]},` +
		`{"role":"user","content":[{"type":"tool_result","tool_use_id":"toolu_1","content":` + string(result) + `}]},`
	return []byte(`{"model":"m","messages":[` + strings.Repeat(turn, 1<<20/len(turn)) + `{"role":"user","content":"Go on."}]}`)
}

// BenchmarkRead sets Read beside one parse by the standard library.
func BenchmarkRead(b *testing.B) {
	for _, resultSize := range []int{50, 5000} {
		body := conversation(resultSize)
		measure := func(name string, read func() error) {
			b.Run(fmt.Sprintf("results of %d bytes/%s", resultSize, name), func(b *testing.B) {
				b.SetBytes(int64(len(body)))
				for b.Loop() {
					if err := read(); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
		measure("Read", func() error { _, err := Read("/v1/messages", body); return err })
		measure("json.Unmarshal", func() error { return json.Unmarshal(body, new(any)) })
	}
}
