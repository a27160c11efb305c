package protocol

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// messagesUsage has running totals. Its input leaves out what was read from the cache or written to it.
type messagesUsage struct {
	Input      int64 `json:"input_tokens"`
	CacheRead  int64 `json:"cache_read_input_tokens"`
	CacheWrite int64 `json:"cache_creation_input_tokens"`
	Output     int64 `json:"output_tokens"`
	// Iterations has the parts of a response. The totals leave out those of the Type "compaction".
	Iterations []messagesUsage `json:"iterations"`
	Type       string          `json:"type"`
}

type messagesBlock struct {
	Type  string         `json:"type"`
	ID    string         `json:"id"`
	Name  string         `json:"name"`
	Input jsontext.Value `json:"input"`
}

// asCall takes server_tool_use and mcp_tool_use too.
func (b messagesBlock) asCall() (Call, bool) {
	return Call{ID: b.ID, Name: b.Name, Arguments: string(b.Input), ByVendor: b.Type != "tool_use"}, strings.HasSuffix(b.Type, "tool_use")
}

// messagesEvent is an event of a stream, or a whole response.
type messagesEvent struct {
	Type    string          `json:"type"`
	Model   string          `json:"model"`
	Usage   messagesUsage   `json:"usage"`
	Content []messagesBlock `json:"content"`

	Message *messagesEvent `json:"message"`
	Index   int            `json:"index"`
	Block   messagesBlock  `json:"content_block"`
	Delta   struct {
		PartialJSON string `json:"partial_json"`
	} `json:"delta"`
}

func (r *Response) readMessages(message []byte) error {
	var e messagesEvent
	if err := Decode(message, &e); err != nil {
		return err
	}
	switch e.Type {
	case "message", "message_start", "message_delta":
		r.takeMessage(cmp.Or(e.Message, &e))
	case "content_block_start":
		if c, isCall := e.Block.asCall(); isCall {
			r.begin(e.Index, c)
		}
	case "content_block_delta":
		r.extend(e.Index, e.Delta.PartialJSON)
	case "content_block_stop":
		r.finish(e.Index)
	case "message_stop", "error":
	default:
		return errUnknown
	}
	return nil
}

func (r *Response) takeMessage(m *messagesEvent) {
	r.Model = cmp.Or(m.Model, r.Model)
	u, now := &r.usage, m.Usage
	u.Input, u.Output = cmp.Or(now.Input, u.Input), cmp.Or(now.Output, u.Output)
	u.CacheRead, u.CacheWrite = cmp.Or(now.CacheRead, u.CacheRead), cmp.Or(now.CacheWrite, u.CacheWrite)
	var input, cached, output int64
	for _, part := range append(slices.DeleteFunc(now.Iterations, func(part messagesUsage) bool { return part.Type != "compaction" }), *u) {
		input, cached, output = input+part.Input+part.CacheRead+part.CacheWrite, cached+part.CacheRead, output+part.Output
	}
	r.setTokens(input, cached, output)
	for _, b := range m.Content {
		if c, isCall := b.asCall(); isCall {
			r.call(c)
		}
	}
}
