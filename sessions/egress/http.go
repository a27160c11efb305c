package egress

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"atelier/sessions/egress/rule"
	"atelier/sessions/event"
)

// handle judges one request and answers it, with the server's response or the gateway's own.
func (c *client) handle(w http.ResponseWriter, r *http.Request) {
	ctx := r.Context()
	if r.ProtoMajor == 1 {
		// net/http takes a half-close for a hang-up.
		ctx = context.WithoutCancel(ctx)
		defer context.AfterFunc(r.Context(), c.awaitGone)()
	}
	f := c.newFlow(ctx, c.read(r))
	defer context.AfterFunc(c.ctx, func() { f.cancel(nil) })()
	var err error
	defer func() {
		// ReverseProxy panics when it cannot copy a response to its end.
		if recover() != nil {
			err = midway(cmp.Or(f.interruption(), errServerLost))
		}
		f.end(err)
		if errors.Is(err, errMidway) {
			c.aborted.Store(r.ProtoMajor == 1)
			panic(http.ErrAbortHandler)
		}
	}()
	err = c.carry(f, w, r)
	switch {
	case err == nil:
		err = midway(f.interruption()) // ReverseProxy does not say how a WebSocket ended
	case !errors.Is(err, errMidway):
		if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
			err = fmt.Errorf("%w (--upstream-ca adds a root)", err)
		}
		err = f.cause(err)
		f.answer(w, r, err)
	}
}

func (c *client) carry(f *flow, w http.ResponseWriter, r *http.Request) error {
	c.session.noteMisplacedSecrets(f, r.Header)
	if refused := cmp.Or(c.refused, checkHead(f.request, r), c.session.checkCredentials(f.request, r.Header), c.session.checkCloudCall(f.request, r.Header)); refused != nil {
		return refused
	}
	if served, err := c.serveRegistry(f, w, r); served {
		return err
	}
	f.notePush(r)
	// An inspector may ask a server about the request, so none runs during a pause or for what is denied.
	if err := f.maySend(); err != nil {
		return err
	}
	implicitRule := ""
	denied := c.session.forbids(f.request) != nil
	if !denied {
		var err error
		if implicitRule, err = f.inspect(r); err != nil {
			return err
		}
	}
	f.noteRemedy(r, implicitRule)
	err := f.decide(implicitRule)
	if errors.Is(err, errRegistryOpened) || err == nil && denied { // the deny rule has just been removed
		return c.carry(f, w, r)
	}
	if err != nil {
		return err
	}
	if c.session.policy.Models.reads(f.request) {
		memory := c.session.gateway.modelRequests.Reserve()
		defer memory.Release()
		defer f.listening.end()
		if err := f.checkModelRequest(w, r, memory); err != nil {
			return err
		}
	}
	f.announceSoon()
	return c.forward(f, w, r)
}

// read describes a request for the rules.
func (c *client) read(r *http.Request) rule.Request {
	q := c.destination
	q.Method = r.Method
	q.Query = r.URL.RawQuery
	q.Body = r.ContentLength != 0
	q.Path, _, _ = strings.Cut(r.RequestURI, "?")
	if r.URL.IsAbs() {
		q.Path = cmp.Or(r.URL.EscapedPath(), "/")
	}
	// An offer to switch to HTTP/2 is dropped: if the server accepted it, later requests would pass unjudged.
	if strings.EqualFold(r.Header.Get("Upgrade"), "h2c") {
		r.Header.Del("Upgrade")
	}
	q.Upgrade = len(r.Header["Upgrade"]) > 0
	for name, values := range r.Header {
		switch plainName(name) {
		case "x-http-method-override", "x-http-method", "x-method-override":
			q.Overrides = append(q.Overrides, values...)
		}
	}
	for name, value := range parameters(q.Query) {
		if name == "-method" {
			q.Overrides = append(q.Overrides, value)
		}
	}
	return q
}

// plainName is the name of a header or parameter as a lenient server reads it.
func plainName(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "-")) }

// parameters yields a query's pairs under their plain names, however odd their spelling.
func parameters(query string) func(func(name, value string) bool) {
	return func(yield func(name, value string) bool) {
		for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' || r == ';' }) {
			name, value, _ := strings.Cut(pair, "=")
			decoded, _ := url.QueryUnescape(name)
			decoded, _, _ = strings.Cut(strings.TrimSpace(cmp.Or(decoded, name)), "[")
			if !yield(plainName(decoded), value) {
				return
			}
		}
	}
}

func checkHead(q rule.Request, r *http.Request) *refusal {
	size := len(r.RequestURI)
	for name, values := range r.Header {
		for _, value := range values {
			size += len(name) + len(value)
		}
	}
	host, port, _ := rule.ParseAuthority(r.Host)
	switch {
	case size > MaxHeaderBytes:
		refused := overLimit(MaxHeaderBytes>>10, "KiB for the head of a request")
		refused.status = http.StatusRequestHeaderFieldsTooLarge
		refused.remedy = ""
		return refused
	case r.Method == http.MethodConnect || !strings.HasPrefix(q.Path, "/"):
		return refuse(event.BadProtocol, "the gateway is not a proxy: connect to the server directly and ask for a path")
	case q.Upgrade && (len(r.Header["Upgrade"]) > 1 || !strings.EqualFold(r.Header.Get("Upgrade"), "websocket")):
		return refuse(event.BadProtocol, "the only upgrade that passes is to WebSocket; other protocols need a tcp:// or tls:// rule")
	case r.Host != "" && (string(host) != q.Host || port != 0 && port != q.Port):
		return refuse(event.NameMismatch, "the Host header %.80q is not the name that was dialled", r.Host)
	}
	return nil
}

// answer tells the program why it gets no response from the server.
func (f *flow) answer(w http.ResponseWriter, r *http.Request, err error) {
	refused, ok := errors.AsType[*refusal](err)
	status := http.StatusBadGateway
	if ok {
		status = cmp.Or(refused.status, http.StatusForbidden)
	}
	f.edit(func(e *event.Event) { e.Status = status })
	attempt := f.snapshot()
	text := fmt.Sprintf("Atelier's gateway could not get an answer from %s: %v\n", attempt.Target, err)
	if ok {
		text = refused.explain(attempt, f.eachTime)
	}
	text = f.session.masks().text(text)
	clear(w.Header())
	if ok && f.push.reject(w, r, refused, text) {
		return
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, text)
}
