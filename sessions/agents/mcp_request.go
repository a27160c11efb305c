package agents

import (
	"bytes"
	"encoding/json"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"atelier/sessions/egress"
	"atelier/sessions/egress/rule"
)

// mayStartSignIn reports whether a POST to an MCP server's host registers a client or asks for a token,
// or is a form that cannot be read. JSON that is too long to hold is checked as it passes.
func mayStartSignIn(q rule.Request, r *http.Request) bool {
	kind := strings.ToLower(strings.Join(r.Header["Content-Type"], ","))
	isMultipart := strings.Contains(kind, "form-data")
	isForm, isJSON := isMultipart || strings.Contains(kind, "urlencoded"), strings.Contains(kind, "json")
	asks := func(fields url.Values) bool { return slices.ContainsFunc(fields["grant_type"], isSignInGrant) }
	body := egress.PeekBody(r)
	switch query, _ := url.ParseQuery(q.Query); {
	case asks(query), strings.HasSuffix(q.Path, "/register") && (body == nil || bytes.Contains(body, []byte(`"redirect_uris"`))):
		return true
	case body == nil && (isForm || isJSON && r.Header.Get("Content-Encoding") != ""):
		return true
	case body == nil:
		if isJSON {
			r.Body = &withoutGrant{ReadCloser: r.Body}
		}
		return false
	case isMultipart:
		fields, err := multipartFields(r.Header.Get("Content-Type"), body)
		return err != nil || asks(fields)
	case isForm || !isJSON:
		if fields, err := url.ParseQuery(string(body)); asks(fields) || isForm && err != nil {
			return true
		}
	}
	return (isJSON || json.Valid(body)) && new(grantFinder).finds(body)
}

func multipartFields(kind string, body []byte) (url.Values, error) {
	_, parameters, _ := mime.ParseMediaType(kind) // with no boundary, the next step fails
	form, err := multipart.NewReader(bytes.NewReader(body), parameters["boundary"]).ReadForm(int64(len(body)))
	if err != nil {
		return nil, err
	}
	return form.Value, form.RemoveAll()
}

// maxGrantText holds the longest kind of grant with every letter escaped.
const maxGrantText = 512

// grantFinder looks through JSON, piece by piece, for a sign-in's grant at the top level. A call's
// arguments lie deeper. A decoder would hold each string whole, however long.
type grantFinder struct {
	depth             int
	inString, escaped bool
	text              []byte
}

func (f *grantFinder) finds(piece []byte) bool {
	for _, c := range piece {
		if f.inString && len(f.text) < maxGrantText {
			f.text = append(f.text, c)
		}
		switch {
		case f.escaped:
			f.escaped = false
		case f.inString && c == '"':
			f.inString = false
			var kind string
			if f.depth == 1 && json.Unmarshal(f.text, &kind) == nil && isSignInGrant(kind) {
				return true
			}
		case f.inString:
			f.escaped = c == '\\'
		case c == '"':
			f.inString, f.text = true, append(f.text[:0], c)
		case c == '{' || c == '[':
			f.depth++
		case c == '}' || c == ']':
			f.depth--
		}
	}
	return false
}

// withoutGrant cuts a body short before the server has the whole of a request for a token.
type withoutGrant struct {
	io.ReadCloser
	finder grantFinder
	found  bool
}

func (w *withoutGrant) Read(p []byte) (int, error) {
	n, err := w.ReadCloser.Read(p)
	if w.found = w.found || w.finder.finds(p[:n]); w.found {
		return 0, signInOnHost("URL")
	}
	return n, err
}
