package egress

import (
	"io"
	"slices"
	"strings"
)

// credentialFields are where forges put a credential of their own into an ordinary answer: GitHub's
// description of a repository has one that clones it, and GitLab's one that registers a runner.
var credentialFields = []string{"temp_clone_token", "tempCloneToken", "runners_token"}

const maxFieldName = 32

func isJSON(contentType string) bool {
	contentType = strings.ToLower(contentType)
	return strings.Contains(contentType, "json") || strings.Contains(contentType, "javascript") // JSONP
}

// blankingReader empties the string in each of the credentialFields of a JSON stream. Spaces make
// up the length, and nothing is delayed.
type blankingReader struct {
	source            io.Reader
	inString, escaped bool
	// name is the start of the latest string, and isValue says that a colon has followed it.
	name    []byte
	isValue bool
	// blanking is set inside a credential, and filler is what takes the place of its next byte.
	blanking bool
	filler   byte
}

func (r *blankingReader) Read(p []byte) (int, error) {
	n, err := r.source.Read(p)
	for i, b := range p[:n] {
		if r.blanking {
			p[i] = r.filler
			r.filler = ' '
		}
		r.step(b)
	}
	return n, err
}

func (r *blankingReader) step(b byte) {
	switch {
	case r.escaped:
		r.escaped = false
	case r.inString && b == '"':
		r.inString = false
		r.blanking = false
	case r.inString:
		r.escaped = b == '\\'
		if len(r.name) < maxFieldName {
			r.name = append(r.name, b)
		}
	case b == '"':
		r.blanking = r.isValue && slices.Contains(credentialFields, string(r.name))
		r.inString = true
		r.isValue = false
		r.name = r.name[:0]
		r.filler = '"'
	case b == ':':
		r.isValue = true
	case b > ' ':
		r.isValue = false
	}
}
