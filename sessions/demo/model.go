package demo

import (
	"crypto/rand"
	"encoding/json"
	"io"
	"net/http"
	"sync/atomic"
)

// call is a tool of the agent's, with its arguments.
type call struct {
	Tool  string
	Input map[string]string
}

func bash(command string) call { return call{"Bash", map[string]string{"command": command}} }

// block is a part of a message in Anthropic's Messages API.
type block struct {
	Type  string            `json:"type"`
	Text  string            `json:"text,omitempty"`
	ID    string            `json:"id,omitempty"`
	Name  string            `json:"name,omitempty"`
	Input map[string]string `json:"input,omitempty"`
}

// model stands for the agent's provider. It holds each request until the script has a reply, so
// a demo is paused by not giving one.
type model struct {
	key     string
	replies chan []block
	// asking is set from the agent's request until it is given something to do.
	asking atomic.Bool
}

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Authorization") != "Bearer "+m.key {
		http.Error(w, "that is not the key", http.StatusUnauthorized)
		return
	}
	read, _ := io.Copy(io.Discard, r.Body) // a request that is cut ends its context
	m.asking.Store(true)
	select {
	case reply := <-m.replies:
		const bytesPerToken = 4
		content, _ := json.Marshal(reply) // it holds only strings
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(map[string]any{ // the agent asks again if it is lost
			"type": "message", "role": "assistant", "model": "scripted-model", "content": json.RawMessage(content), "stop_reason": "tool_use",
			"usage": map[string]int{"input_tokens": int(read) / bytesPerToken, "output_tokens": len(content) / bytesPerToken},
		})
	case <-r.Context().Done():
	}
}

// tell gives the agent tools to call, if it is asking for some.
func (m *model) tell(remark string, calls []call) (told bool) {
	if !m.asking.Swap(false) {
		return false
	}
	reply := []block{{Type: "text", Text: remark}}
	for _, c := range calls {
		reply = append(reply, block{Type: "tool_use", ID: rand.Text(), Name: c.Tool, Input: c.Input})
	}
	select {
	case m.replies <- reply:
		return true
	default: // its request was cut, or is about to wait
		m.asking.Store(true)
		return false
	}
}
