package protocol

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// maxMessages is about how far from its end a request is looked at, and maxBlocks bounds each list in it.
const maxMessages, maxBlocks = 4096, 256

// Request is the end of a conversation, as the agent tells it. It refers to the body that it was read from.
type Request struct {
	Model string
	// OffersTools is false of an agent's side requests, as for a title.
	OffersTools bool
	// Results and Prompts are what follows the model's last words. The likeliest prompt comes first.
	Results []Result
	Prompts []string
	// Interrupted says that the user has broken off the model's last calls.
	Interrupted bool

	earlier [][]byte
}

// Result says that a tool call is over. Gemini's may have no ID.
type Result struct {
	ID     string
	Failed bool
}

// message is an entry of any protocol's conversation.
type message struct {
	Role       string         `json:"role"`
	Type       string         `json:"type"`
	CallID     string         `json:"call_id"`
	ToolCallID string         `json:"tool_call_id"`
	Content    jsontext.Value `json:"content"`
	Parts      jsontext.Value `json:"parts"`
}

type block struct {
	Type             string `json:"type"`
	Text             string `json:"text"`
	ToolUseID        string `json:"tool_use_id"`
	IsError          bool   `json:"is_error"`
	FunctionResponse *struct {
		ID string `json:"id"`
	} `json:"functionResponse"`
}

// ReadRequest returns as much as can be read of a body that was sent to path.
func ReadRequest(path string, body []byte) Request {
	r := Request{Model: modelIn(path)}
	r.readObject(body, true)
	for len(r.earlier) > 0 && len(r.Results)+len(r.Prompts) < maxBlocks {
		last := r.earlier[len(r.earlier)-1]
		prompts, results, byModel := readMessage(last)
		if byModel {
			break
		}
		r.Interrupted = r.Interrupted || bytes.Contains(last, []byte(`"[Request interrupted`)) || bytes.Contains(last, []byte(`"<turn_aborted>`))
		r.Prompts, r.Results = append(r.Prompts, prompts...), append(r.Results, results...)
		r.earlier = r.earlier[:len(r.earlier)-1]
	}
	return r
}

// EarlierPrompt returns the last prompt before the model's last words, or "".
func (r Request) EarlierPrompt() string {
	for _, raw := range slices.Backward(r.earlier) {
		if prompts, _, _ := readMessage(raw); len(prompts) > 0 {
			return prompts[0]
		}
	}
	return ""
}

func (r *Request) readObject(body []byte, top bool) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(body), lenient)
	if token, err := decoder.ReadToken(); err != nil || token.Kind() != '{' {
		return
	}
	for decoder.PeekKind() == '"' {
		token, _ := decoder.ReadToken() // a failure shows in reading the value
		name := token.String()
		if (name == "messages" || name == "input" || name == "contents") && decoder.PeekKind() == '[' {
			eachItem(decoder, body, r.addMessage)
			continue
		}
		value, err := decoder.ReadValue()
		switch {
		case err != nil:
			return
		case name == "model":
			r.Model = unquoted(value)
		case name == "tools":
			r.OffersTools = r.OffersTools || bytes.ContainsRune(value, '{')
		case name == "previous_response_id":
			r.OffersTools = r.OffersTools || value.Kind() == '"' // they were in an earlier request
		case name == "input" && value.Kind() == '"':
			r.Prompts = asPrompt(unquoted(value))
		case name == "request" && top: // Google's Code Assist wraps Gemini's request
			r.readObject(justRead(decoder, body, value), false)
		}
	}
}

// justRead returns a value as a part of body, so that it stays valid and is not copied.
func justRead(decoder *jsontext.Decoder, body []byte, value jsontext.Value) []byte {
	end := int(decoder.InputOffset())
	return body[end-len(value) : end]
}

// eachItem reads the list at which a decoder of body stands.
func eachItem(decoder *jsontext.Decoder, body []byte, each func([]byte)) {
	_, err := decoder.ReadToken()
	for err == nil && decoder.PeekKind() != ']' {
		var value jsontext.Value
		if value, err = decoder.ReadValue(); err == nil {
			each(justRead(decoder, body, value))
		}
	}
	_, _ = decoder.ReadToken() // after a failure, nothing more can be read
}

func (r *Request) addMessage(raw []byte) {
	// Codex lists its tools among the messages.
	r.OffersTools = r.OffersTools || bytes.Contains(raw[:min(len(raw), 128)], []byte(`"additional_tools"`))
	if len(r.earlier) == 2*maxMessages {
		r.earlier = slices.Delete(r.earlier, 0, maxMessages)
	}
	r.earlier = append(r.earlier, raw)
}

func readMessage(raw []byte) (prompts []string, results []Result, byModel bool) {
	var m message
	switch {
	case Decode(raw, &m) != nil || m.Role == "system" || m.Role == "developer":
		return nil, nil, false
	case m.Role == "tool" || strings.HasSuffix(m.Type, "_output"):
		return nil, []Result{{ID: cmp.Or(m.ToolCallID, m.CallID)}}, false
	case m.Role == "assistant" || m.Role == "model" || m.Type == "reasoning" || strings.HasSuffix(m.Type, "_call"):
		return nil, nil, true
	case m.Content.Kind() == '"':
		return asPrompt(unquoted(m.Content)), nil, false
	}
	blocks := m.Content
	if m.Parts != nil {
		blocks = m.Parts
	}
	eachItem(jsontext.NewDecoder(bytes.NewBuffer(blocks), lenient), blocks, func(raw []byte) {
		var b block
		switch {
		case len(prompts)+len(results) >= maxBlocks || Decode(raw, &b) != nil:
		case b.FunctionResponse != nil:
			results = append(results, Result{ID: b.FunctionResponse.ID})
		case b.Type == "tool_result":
			results = append(results, Result{b.ToolUseID, b.IsError})
		default:
			prompts = append(prompts, asPrompt(b.Text)...)
		}
	})
	return prompts, results, false
}

// asPrompt leaves out what an agent adds in the user's name: reminders and files in tags, instructions, and notes.
func asPrompt(text string) []string {
	text = strings.TrimSpace(text)
	if text == "" || text[0] == '<' && text[len(text)-1] == '>' || strings.HasPrefix(text, "# AGENTS.md") || strings.HasPrefix(text, "[Request interrupted") {
		return nil
	}
	return []string{text}
}
