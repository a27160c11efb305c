// Package protocol reads the JSON of a conversation with a model: the end of a request, and the tool
// calls and tokens in a response. It decides nothing, so it passes over what it does not know.
package protocol

import (
	"bytes"
	"cmp"
	"errors"
	"net/url"
	"path"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"atelier/sessions/lazy"
)

// Protocol is a vendor's API, wherever it is served.
type Protocol int

// The protocols.
const (
	None      Protocol = iota
	Messages           // Anthropic's, also at Bedrock, Vertex and Foundry
	Responses          // OpenAI's, also at Azure and on a WebSocket
	Chat               // OpenAI's Chat Completions
	Gemini
)

// Of returns the protocol of the requests to a path, or None if no model answers there.
// It reads the path as a lenient server would, so that an odd spelling hides no conversation.
func Of(sent string) Protocol {
	plain, _ := url.PathUnescape(sent) // it is empty after a stray %
	plain = strings.ToLower(path.Clean(cmp.Or(plain, sent)))
	ends := func(endings ...string) bool {
		for _, ending := range endings {
			if strings.HasSuffix(plain, ending) {
				return true
			}
		}
		return false
	}
	switch {
	case ends("/count-tokens:rawpredict"):
		return None
	case ends("/messages", "rawpredict", "/invoke", "/invoke-with-response-stream"):
		return Messages
	case ends("/responses", "/responses/compact"):
		return Responses
	case ends("/chat/completions"):
		return Chat
	case ends("generatecontent"):
		return Gemini
	}
	return None
}

var modelInPath = lazy.Regexp(`/(?:models?|deployments)/(.+)(?::[A-Za-z]+|/invoke[\w-]*|/chat/completions)$`)

func modelIn(path string) string {
	found := modelInPath().FindStringSubmatch(path)
	if found == nil {
		return ""
	}
	name, _ := url.PathUnescape(found[1]) // with a stray % it names no model
	return name
}

// lenient takes half a surrogate pair, which JavaScript writes wherever it has cut a text short.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// maxParts bounds the JSON tokens of what is decoded, since "{}," in a list becomes a hundred bytes or more.
const maxParts = 1 << 17

var errTooManyParts = errors.New("too many JSON values")

// Decode is json.Unmarshal for what a model or an agent has written.
func Decode(data []byte, into any) error {
	if len(data) > maxParts && hasTooManyParts(data) {
		return errTooManyParts
	}
	return json.Unmarshal(data, into, lenient)
}

func hasTooManyParts(data []byte) bool {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data), lenient)
	for range maxParts {
		if _, err := decoder.ReadToken(); err != nil {
			return false
		}
	}
	return true
}

// unquoted returns the text of a JSON string, and any other value as it is written.
func unquoted(value jsontext.Value) string {
	var text string
	if value.Kind() == '"' && Decode(value, &text) == nil {
		return text
	}
	return string(value)
}
