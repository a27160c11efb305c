package protocol

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"atelier/sessions/escape"
)

// cachedDetail is the part of the input that came from the cache.
type cachedDetail struct {
	Cached int64 `json:"cached_tokens"`
}

type responsesItem struct {
	Type      string         `json:"type"`
	ID        string         `json:"id"`
	CallID    string         `json:"call_id"`
	Name      string         `json:"name"`
	Arguments jsontext.Value `json:"arguments"` // of a function
	Input     jsontext.Value `json:"input"`     // of a custom tool
	Action    jsontext.Value `json:"action"`    // of a shell or a search
	Operation jsontext.Value `json:"operation"` // of a patch
}

// responsesEvent is an event of a stream, or a whole response.
type responsesEvent struct {
	Object string          `json:"object"`
	Model  string          `json:"model"`
	Output []responsesItem `json:"output"`
	Usage  struct {
		Input  int64        `json:"input_tokens"`
		Detail cachedDetail `json:"input_tokens_details"`
		Output int64        `json:"output_tokens"`
	} `json:"usage"`

	Type     string          `json:"type"`
	Item     responsesItem   `json:"item"`
	Response *responsesEvent `json:"response"`
}

var lastEvents = []string{"response.completed", "response.incomplete", "response.failed", "error"}

func (r *Response) readResponses(message []byte) error {
	var e responsesEvent
	if err := Decode(message, &e); err != nil {
		return err
	}
	whole := cmp.Or(e.Response, &e)
	r.Model = cmp.Or(whole.Model, r.Model)
	switch {
	case e.Type == "response.output_item.done":
		r.takeItem(e.Item)
	case slices.Contains(lastEvents, e.Type) || strings.HasPrefix(e.Object, "response"):
		if e.Object == "response.compaction" {
			whole.Output = nil // it is what remains of the earlier conversation
		}
		for _, item := range whole.Output {
			r.takeItem(item)
		}
		r.setTokens(whole.Usage.Input, whole.Usage.Detail.Cached, whole.Usage.Output)
		r.Over = true
	case !strings.HasPrefix(e.Type, "response."):
		return errUnknown
	}
	return nil
}

// takeItem takes each call once, since a stream's last event lists them again.
func (r *Response) takeItem(item responsesItem) {
	kind, isCall := strings.CutSuffix(item.Type, "_call")
	id := escape.Clip(cmp.Or(item.CallID, item.ID), 256)
	if !isCall || r.called[id] {
		return
	}
	if r.called == nil {
		r.called = map[string]bool{}
	}
	if r.calls < maxCalls {
		r.called[id] = true
	}
	arguments := cmp.Or(unquoted(item.Arguments), unquoted(item.Input), string(item.Action), string(item.Operation))
	r.call(Call{ID: id, Name: cmp.Or(item.Name, kind), Arguments: arguments, ByVendor: item.CallID == ""})
}

type chatMessage struct {
	ToolCalls []struct {
		Index    int    `json:"index"`
		ID       string `json:"id"`
		Function struct {
			Name      string `json:"name"`
			Arguments string `json:"arguments"`
		} `json:"function"`
		Custom struct {
			Name  string `json:"name"`
			Input string `json:"input"`
		} `json:"custom"`
	} `json:"tool_calls"`
}

// chatChunk is a chunk of a stream, or a whole response.
type chatChunk struct {
	Model   string `json:"model"`
	Choices []struct {
		Delta        chatMessage `json:"delta"`
		Message      chatMessage `json:"message"`
		FinishReason string      `json:"finish_reason"`
	} `json:"choices"`
	Usage *struct {
		Input  int64        `json:"prompt_tokens"`
		Detail cachedDetail `json:"prompt_tokens_details"`
		Output int64        `json:"completion_tokens"`
	} `json:"usage"`
}

func (r *Response) readChat(message []byte) error {
	if string(message) == "[DONE]" {
		r.finishAll()
		return errUnknown // alone, it is no answer
	}
	var chunk chatChunk
	if err := Decode(message, &chunk); err != nil {
		return err
	}
	if chunk.Choices == nil && chunk.Usage == nil {
		return errUnknown
	}
	r.Model = cmp.Or(chunk.Model, r.Model)
	if u := chunk.Usage; u != nil {
		r.setTokens(u.Input, u.Detail.Cached, u.Output)
	}
	for _, choice := range chunk.Choices {
		for _, c := range choice.Message.ToolCalls {
			r.call(Call{ID: c.ID, Name: c.Function.Name + c.Custom.Name, Arguments: c.Function.Arguments + c.Custom.Input})
		}
		for _, c := range choice.Delta.ToolCalls {
			// Some servers give every call the index 0, and some repeat the id in every piece.
			if open := r.partial[c.Index]; open == nil || c.ID != "" && c.ID != open.ID {
				r.begin(c.Index, Call{ID: c.ID, Name: c.Function.Name + c.Custom.Name})
			}
			r.extend(c.Index, c.Function.Arguments+c.Custom.Input)
		}
		if choice.FinishReason != "" {
			r.finishAll()
		}
	}
	return nil
}
