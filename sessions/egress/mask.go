package egress

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
)

// masks are the byte strings that must not reach the cage. Each is overwritten with as many
// asterisks, which keeps lengths and frames valid.
type masks [][]byte

// maxConcealed bounds the values that a session masks, since a refreshed token leaves its old one behind.
const maxConcealed = 128

// concealed is a session's secret values, oldest first, and their masks.
type concealed struct {
	mu     sync.Mutex
	values []string
	masks  masks
}

// Conceal keeps a value out of the session's events, and out of responses from hosts with a secret.
func (s *Session) Conceal(value string) {
	c := &s.concealed
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(value) < minSecret || slices.Contains(c.values, value) {
		return
	}
	// The oldest value may be dropped. If it is still in use, reveal adds it again before it is next sent.
	c.values = append(c.values[max(len(c.values)+1-maxConcealed, 0):], value)
	c.masks = nil
	for _, value := range c.values {
		c.masks = c.masks.with(value)
	}
}

func (s *Session) masks() masks {
	s.concealed.mu.Lock()
	defer s.concealed.mu.Unlock()
	return s.concealed.masks
}

// with adds a value, and the forms that it takes in a URL, in JSON and in Basic credentials.
func (m masks) with(value string) masks {
	forms := []string{value, url.QueryEscape(value), strings.ReplaceAll(value, "/", `\/`)}
	for shift := range 3 {
		// Only the characters that no neighbouring byte affects are the same in every encoding.
		encoded := base64.RawStdEncoding.EncodeToString(append(make([]byte, shift), value...))
		if stable := encoded[(shift*8+5)/6 : (shift+len(value))*8/6]; len(stable) >= 8 {
			forms = append(forms, stable)
		}
	}
	for _, form := range slices.Compact(slices.Sorted(slices.Values(forms))) {
		m = append(m, []byte(form))
	}
	// The longest goes first, in case one value holds another.
	slices.SortStableFunc(m, func(a, b []byte) int { return len(b) - len(a) })
	return m
}

// overwrite masks in out whatever it finds in original, which is as long.
func (m masks) overwrite(out, original []byte) {
	for _, mask := range m {
		for from := 0; ; from++ {
			at := bytes.Index(original[from:], mask)
			if at < 0 {
				break
			}
			from += at
			copy(out[from:], bytes.Repeat([]byte("*"), len(mask)))
		}
	}
}

func (m masks) text(text string) string {
	if len(m) == 0 {
		return text
	}
	out := []byte(text)
	m.overwrite(out, []byte(text))
	return string(out)
}

// header also drops cookies: one that was earned with a secret is a credential itself.
func (m masks) header(header http.Header) {
	header.Del("Set-Cookie")
	for name, values := range header {
		if slices.ContainsFunc(m, func(mask []byte) bool { return strings.Contains(strings.ToLower(name), strings.ToLower(string(mask))) }) {
			delete(header, name)
		}
		for i := range values {
			values[i] = m.text(values[i])
		}
	}
}

// response masks the head of a response and returns its masked content.
func (m masks) response(response *http.Response) (content io.Reader, err error) {
	m.header(response.Header)
	m.header(response.Trailer)
	response.Status = m.text(response.Status)
	content = response.Body
	switch encoding := strings.ToLower(strings.Join(response.Header["Content-Encoding"], ",")); {
	case encoding == "" || encoding == "identity" || response.Body == http.NoBody || response.ContentLength == 0:
	case encoding == "gzip":
		response.Header.Del("Content-Encoding")
		response.Header.Del("Content-Length")
		response.ContentLength = -1
		content, err = gzip.NewReader(content)
	default:
		err = fmt.Errorf("the response is encoded as %.20q although none was asked for, so it cannot be checked for secrets", encoding)
	}
	content = &maskedReader{masks: m, source: content}
	if isJSON(response.Header.Get("Content-Type")) {
		content = &blankingReader{source: content}
	}
	return content, err
}

// maskedHeaders masks what a response writer is given apart from a body: hints and trailers too.
type maskedHeaders struct {
	http.ResponseWriter
	session *Session
}

func (w maskedHeaders) mask()                       { w.session.masks().header(w.Header()) }
func (w maskedHeaders) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w maskedHeaders) WriteHeader(status int) {
	w.mask()
	w.ResponseWriter.WriteHeader(status)
}

// maskedReader masks a stream. It delays only the last bytes read, if they could begin a secret and
// are more than maxChancePrefix: a stream must not stall on an "s".
type maskedReader struct {
	masks  masks
	source io.Reader
	// original and masked cover the same bytes: some that were given out, then those that were not.
	original, masked []byte
	given, ready     int
	err              error
}

const maxChancePrefix = 3

func (r *maskedReader) Read(p []byte) (int, error) {
	for r.given == r.ready && r.err == nil && len(p) > 0 {
		drop := min(r.given, len(r.original)-r.masks.unfinished(r.original))
		var n int
		n, r.err = r.source.Read(p)
		r.original = append(append(r.original[:0], r.original[drop:]...), p[:n]...)
		r.masked = append(append(r.masked[:0], r.masked[drop:]...), p[:n]...)
		r.masks.overwrite(r.masked, r.original)
		r.given = r.given - drop
		r.ready = len(r.masked)
		if delayed := r.masks.unfinished(r.original); delayed > maxChancePrefix && r.err != io.EOF {
			r.ready = max(r.given, r.ready-delayed)
		}
	}
	n := copy(p, r.masked[r.given:r.ready])
	r.given += n
	if r.given < r.ready {
		return n, nil
	}
	return n, r.err
}

// unfinished is the length of the longest ending of data that begins a mask without completing it.
func (m masks) unfinished(data []byte) (longest int) {
	for _, mask := range m {
		for n := min(len(mask)-1, len(data)); n > longest; n-- {
			if data[len(data)-n] == mask[0] && bytes.HasSuffix(data, mask[:n]) {
				longest = n
			}
		}
	}
	return longest
}
