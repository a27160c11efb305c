package protocol

import (
	"cmp"

	"github.com/go-json-experiment/json/jsontext"
)

// geminiChunk is a chunk of a stream, or a whole response. Its counts are running totals.
type geminiChunk struct {
	Model      string `json:"modelVersion"`
	Candidates []struct {
		Content struct {
			Parts []struct {
				Call *struct {
					ID        string         `json:"id"`
					Name      string         `json:"name"`
					Arguments jsontext.Value `json:"args"`
					Continues bool           `json:"willContinue"`
				} `json:"functionCall"`
			} `json:"parts"`
		} `json:"content"`
	} `json:"candidates"`
	Usage *struct {
		Prompt   int64 `json:"promptTokenCount"`
		ToolUse  int64 `json:"toolUsePromptTokenCount"`
		Cached   int64 `json:"cachedContentTokenCount"`
		Output   int64 `json:"candidatesTokenCount"`
		Thoughts int64 `json:"thoughtsTokenCount"`
	} `json:"usageMetadata"`
	// Response holds the chunk at Google's Code Assist.
	Response *geminiChunk `json:"response"`
}

func (r *Response) readGemini(message []byte) error {
	chunks := make([]geminiChunk, 1)
	var into any = &chunks[0]
	if jsontext.Value(message).Kind() == '[' { // a stream that was asked for without alt=sse
		into = &chunks
	}
	if err := Decode(message, into); err != nil {
		return err
	}
	err := errUnknown
	for _, chunk := range chunks {
		if chunk := cmp.Or(chunk.Response, &chunk); chunk.Candidates != nil || chunk.Usage != nil {
			r.takeChunk(chunk)
			err = nil
		}
	}
	return err
}

func (r *Response) takeChunk(chunk *geminiChunk) {
	r.Model = cmp.Or(chunk.Model, r.Model)
	if u := chunk.Usage; u != nil && u.Prompt > 0 { // Vertex sends one with no counts in each chunk
		r.setTokens(u.Prompt+u.ToolUse, u.Cached, u.Output+u.Thoughts)
	}
	for _, candidate := range chunk.Candidates {
		for _, part := range candidate.Content.Parts {
			if c := part.Call; c != nil && c.Name != "" {
				r.Unread = r.Unread || c.Continues // arguments in pieces are not put together
				r.call(Call{ID: c.ID, Name: c.Name, Arguments: string(c.Arguments)})
			}
		}
	}
}
