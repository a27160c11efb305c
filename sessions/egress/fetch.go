package egress

import (
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strconv"
	"strings"

	"atelier/sessions/egress/registry"
	"atelier/sessions/egress/rule"
	"atelier/sessions/event"
	"atelier/sessions/lazy"
)

const maxRedirects = 5

var byteRange = lazy.Regexp(`^bytes=[0-9]{0,12}-[0-9]{0,12}$`)

// fetch answers a plain read of a registry. Of what the program sent, only the path goes out as it is.
func (f *flow) fetch(w http.ResponseWriter, r *http.Request, from registry.Registry) error {
	if location := from.Redirect(f.request); location != "" {
		f.begin(w, registry.Head{Status: http.StatusTemporaryRedirect, Location: location}, 0)
		return nil
	}
	s := f.session
	header := registryHeader(f.request, r.Header, f.session.policy.RegistryMode)
	key := f.request.URL().String() + " " + header.Get("Accept")
	if s.policy.RegistryMode == Frozen {
		return f.replay(w, key)
	}
	wanted, cachedOnly := s.cachedOnly(from, f.request)
	if cachedOnly {
		header.Set(cachedOnlyHeader, "true")
	}
	s.indexes.noteAsked(from, f.request)
	response, err := f.follow(header, r.Header, from)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var content io.Reader = response.Body
	if response.Header.Get("Content-Encoding") == "gzip" && !registry.IsArchive(f.request.Path) && response.ContentLength != 0 && r.Method == http.MethodGet {
		if content, err = gzip.NewReader(content); err != nil {
			return err
		}
		response.ContentLength = -1
	}
	if cachedOnly && isMissing(response.StatusCode) {
		content = io.MultiReader(strings.NewReader(howToFetch(wanted)), content)
		response.ContentLength = -1 // the go command shows the body to its user
	}
	masks := s.masks()
	masks.header(response.Header)
	if len(masks) > 0 {
		content = &maskedReader{masks: masks, source: content}
	}
	for _, name := range []string{"Content-Range", "Last-Modified", "Cache-Control", "Retry-After"} {
		w.Header()[name] = response.Header[name]
	}
	head := registry.Head{
		URL: f.request.URL().String(), Status: response.StatusCode,
		Type: response.Header.Get("Content-Type"), Location: response.Header.Get("Location"),
	}
	f.begin(w, head, response.ContentLength)
	// A client asks a registry for what it may not have, so "not found" is worth recording too.
	lasting := head.Status == http.StatusOK || isMissing(head.Status) || head.Location != ""
	content = fromServer{source: content, flow: f, sized: response.ContentLength >= 0}
	// Gradle asks with HEAD whether a file is there, and only if it is does a GET follow.
	whole := r.Method == http.MethodGet || from.Kind == registry.Maven && isMissing(head.Status)
	if s.policy.RegistryMode == Record && lasting && whole {
		return f.keep(w, key, head, content)
	}
	_, err = io.Copy(w, content)
	return midway(err)
}

// registryHeader builds a request's header from fixed values, so that the cage can send no data in it.
func registryHeader(q rule.Request, sent http.Header, mode RegistryMode) http.Header {
	header := http.Header{"User-Agent": {"atelier"}, "Accept": {"*/*"}}
	if !registry.IsArchive(q.Path) {
		header.Set("Accept-Encoding", "gzip")
		switch accept := sent.Get("Accept"); {
		case strings.Contains(accept, "application/vnd.npm.install-v1+json"):
			header.Set("Accept", "application/vnd.npm.install-v1+json, application/json;q=0.8, */*;q=0.1")
		case strings.Contains(accept, "application/vnd.pypi.simple.v1+json"):
			header.Set("Accept", "application/vnd.pypi.simple.v1+json, text/html;q=0.1")
		case strings.HasPrefix(accept, "text/html"):
			header.Set("Accept", "text/html, */*;q=0.1")
		}
	}
	if mode == Live { // a recording has to be whole
		if part := sent.Get("Range"); byteRange().MatchString(part) && registry.IsArchive(q.Path) {
			header.Set("Range", part)
		}
		if since, err := http.ParseTime(sent.Get("If-Modified-Since")); err == nil {
			header.Set("If-Modified-Since", since.Format(http.TimeFormat))
		}
	}
	return header
}

// follow makes the request. A redirect within the registry is the program's to follow; one to its
// storage is followed here, so that the cage needs no way to that host.
func (f *flow) follow(header, sent http.Header, from registry.Registry) (*http.Response, error) {
	s := f.session
	q := f.request
	for hop := range maxRedirects + 1 {
		out := (&http.Request{Method: f.request.Method, URL: q.URL(), Header: header.Clone()}).WithContext(f.outbound())
		if login := from.Login(); login.Header != "" && from.Serves(q) {
			s.concealLogin(login) // again, since newer secrets may have pushed it out
			out.Header.Set(cmp.Or(login.Field, "Authorization"), login.Header)
		}
		if hop == 0 {
			secrets := s.secretsFor(q)
			for _, secret := range secrets { // checkCredentials has seen that it holds a placeholder
				if value := sent.Get(secret.Header); value != "" {
					out.Header.Set(secret.Header, value)
				}
			}
			if err := s.swapSecrets(f.ctx, out.Header, q.Scheme, secrets); err != nil {
				return nil, err
			}
		}
		if err := f.maySend(); err != nil {
			return nil, err
		}
		response, err := s.registryTransport(q).RoundTrip(out)
		if err != nil {
			return nil, err
		}
		location, _ := response.Location()
		if location == nil || response.StatusCode/100 != 3 {
			response.Header.Del("Location")
			return response, nil //nolint:nilerr // with no location it is not a redirect
		}
		next, err := registry.RequestFor(location)
		if err == nil && from.Fits(next) {
			return response, nil
		}
		_ = response.Body.Close() // only its Location matters
		if err != nil {
			return nil, err
		}
		if err := s.checkRedirect(q, next); err != nil {
			return nil, err
		}
		q = next
	}
	return nil, fmt.Errorf("the registry redirected more than %d times", maxRedirects)
}

func (s *Session) checkRedirect(from, to rule.Request) error {
	if from.Scheme == rule.HTTPS && to.Scheme != rule.HTTPS {
		return refuse(event.WrongRegistry, "the registry redirected from HTTPS to plain HTTP")
	}
	if err := s.forbids(to); err != nil {
		return err
	}
	return s.checkMappingsOfRedirect(to)
}

func (f *flow) begin(w http.ResponseWriter, head registry.Head, size int64) {
	f.edit(func(e *event.Event) { e.Status = head.Status })
	w.Header().Set("Content-Type", head.Type)
	if head.Location != "" {
		w.Header().Set("Location", head.Location)
	}
	if size >= 0 {
		w.Header().Set("Content-Length", strconv.FormatInt(size, 10))
	}
	w.WriteHeader(head.Status)
}

// keep records a response as it passes. The program gets the end of it only once it is stored,
// so what it has fetched is there to be replayed.
func (f *flow) keep(w io.Writer, key string, head registry.Head, content io.Reader) error {
	late := &oneBehind{to: w}
	if err := f.session.policy.Store.Record(key, head, io.TeeReader(content, late)); err != nil {
		return midway(fmt.Errorf("it could not be recorded: %w", err))
	}
	_, err := late.Write(nil)
	return midway(err)
}

// oneBehind passes on each write when the next one comes.
type oneBehind struct {
	to   io.Writer
	last []byte
}

func (o *oneBehind) Write(p []byte) (int, error) {
	_, err := o.to.Write(o.last)
	o.last = append(o.last[:0], p...)
	return len(p), err
}

func (f *flow) replay(w http.ResponseWriter, key string) error {
	recorded, err := f.session.policy.Store.Open(key)
	if errors.Is(err, fs.ErrNotExist) {
		return &refusal{
			rule: event.Frozen, reason: "the registries are frozen, and this was never recorded",
			remedy: "Your user can record it by running the same command in a session started with --registry-mode record.",
		}
	}
	if err != nil {
		return err
	}
	defer recorded.Close()
	f.edit(func(e *event.Event) { e.Reason = "answered from the store" })
	f.begin(w, recorded.Head, recorded.Size())
	if f.request.Method == http.MethodGet {
		_, err = io.Copy(w, fromServer{source: recorded, flow: f, sized: true})
	}
	return midway(err)
}
