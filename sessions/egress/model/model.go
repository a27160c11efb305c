// Package model reads a request to a language model for whatever would make the vendor contact
// somebody else: a document by URL, a remote MCP server, a tool that fetches pages.
//
// One reader serves Anthropic's Messages, OpenAI's Responses and Chat, and Gemini, since gateways
// take any mix of them. What it does not know counts against a request: a new field that is named
// like an address is one, and a new kind of tool may fetch anything. What two parsers could read
// differently is an error.
//
// body.go takes a request out of HTTP and socket.go out of a WebSocket. read.go walks its JSON,
// by the tables in fields.go, tools.go and steps.go. headers.go reads its head, address.go each
// URL, and storage.go those in a cloud's storage. answer.go finds the messages in a response.
package model

import (
	"slices"

	"atelier/sessions/egress/rule"
	"atelier/sessions/lazy"
)

// Vendors are the hosts whose model requests are read in every session.
var Vendors = []rule.Pattern{"api.anthropic.com", "api.openai.com", "chatgpt.com", "generativelanguage.googleapis.com", "openrouter.ai", "opencode.ai"}

// A path with an escape or an odd character might be read as any other.
var modelPath = lazy.Regexp(`(?i)messages|responses|chat|completions|generate|embed|counttokens|interactions|cachedcontents|conversations|realtime|alpha|[^\w/.:~@-]`)

// Serves reports whether a path is surely a model's, so that nothing but JSON may go there.
func Serves(path string) bool { return modelPath().MatchString(path) }

// Request is what a request asks of the vendor beyond an answer.
type Request struct {
	// Contacts are the addresses that the vendor would turn to, each once.
	Contacts []Contact
	// Unbounded names a tool that may reach any address, if there is one.
	Unbounded string
	// Searches says that the model may search the web.
	Searches bool

	// closings are the edits that keep each search from opening live pages.
	closings []edit
}

// Contact is a request that the vendor would make.
type Contact struct {
	rule.Request
	// Purpose completes "have the model's vendor".
	Purpose string
	// AnyPath says that the path is the model's to choose.
	AnyPath bool
}

// edit puts text in place of body[from:to].
type edit struct {
	from, to int
	text     string
}

// OpensPages reports whether the request has OpenAI's search in its default mode, in which the
// model may also open any page.
func (r Request) OpensPages() bool { return len(r.closings) > 0 }

// SearchOnly returns the body that was read, with each search limited to the vendor's own index.
func (r Request) SearchOnly(body []byte) []byte {
	closings := slices.SortedFunc(slices.Values(r.closings), func(a, b edit) int { return a.from - b.from })
	edited := make([]byte, 0, len(body)+len(closings)*32)
	copied := 0
	for _, e := range closings {
		edited = append(edited, body[copied:e.from]...)
		edited = append(edited, e.text...)
		copied = e.to
	}
	return append(edited, body[copied:]...)
}
