package egress

import (
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"atelier/guest/rpc"
	"atelier/sessions/egress/rule"
	"atelier/sessions/event"
)

// flushDelay is how long the head of a response of known length waits for its body, so that the
// guest is woken once. Events, and all else of unknown length, are passed on with no wait.
const flushDelay = time.Millisecond

// forward sends an admitted request upstream as it came, secrets apart, and streams the response.
func (c *client) forward(f *flow, w http.ResponseWriter, r *http.Request) (err error) {
	s := f.session
	q := f.request
	secrets := s.secretsFor(q)
	if len(secrets) > 0 {
		usable := slices.DeleteFunc(slices.Clone(secrets), func(secret Secret) bool { return !secret.goesWith(q) })
		q.Query = moveGoogleKey(q.Query, r.Header, usable)
		if err := s.swapSecrets(f.ctx, r.Header, q.Scheme, usable); err != nil {
			return err
		}
		// The response has to be one in which the value can be found.
		r.Header.Set("Accept-Encoding", "identity")
		r.Header.Del("Sec-Websocket-Extensions")
		masked := maskedHeaders{w, s}
		defer masked.mask() // trailers
		w = masked
	}
	if s.policy.Models.reads(q) {
		r.Header.Del("Sec-Websocket-Extensions") // messages have to be ones that can be read
	}
	_ = http.NewResponseController(w).EnableFullDuplex() // it fails only for HTTP/2, which always is
	w.Header()["Content-Type"] = nil                     // otherwise net/http guesses one
	proxy := httputil.ReverseProxy{
		Transport: s.transportFor(q, r.ProtoMajor), FlushInterval: flushDelay, BufferPool: smallBuffers, ErrorLog: quiet,
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL = s.target(q)
			p.Out.Host = ""
			p.Out.Close = false
			p.Out.Header.Del("Expect")
			if p.Out.Body != nil {
				p.Out.Body = body{toServer{p.Out.Body, f}, p.Out.Body}
			}
			if len(secrets) > 0 {
				p.Out.Trailer = nil
			}
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, failure error) { err = failure },
	}
	proxy.ModifyResponse = func(response *http.Response) error {
		if response.ContentLength >= rpc.ChunkSize {
			proxy.BufferPool = largeBuffers
		}
		if err := f.receive(response, len(secrets) > 0); err != nil {
			return err
		}
		if response.StatusCode == http.StatusSwitchingProtocols && q.Upgrade {
			c.socket.Store(f)
		}
		return nil
	}
	if signer := s.signerFor(q); signer != nil {
		if proxy.Transport, err = s.signing(signer, r, proxy.Transport); err != nil {
			return err
		}
	}
	proxy.Transport = s.addingBearer(q, proxy.Transport)
	if s.policy.Wrap != nil {
		proxy.Transport = s.policy.Wrap(q, proxy.Transport)
	}
	if err := f.maySend(); err != nil {
		return err
	}
	proxy.ServeHTTP(w, r.WithContext(f.outbound()))
	return err
}

// target is the URL that puts exactly the judged path on the wire, even one that is not well formed.
func (s *Session) target(q rule.Request) *url.URL {
	u := q.URL()
	if u.EscapedPath() != q.Path && !strings.HasPrefix(q.Path, "//") && !s.asksProxy(q) {
		u.Opaque = q.Path
	}
	return u
}

// receive prepares a response for the cage.
func (f *flow) receive(response *http.Response, mask bool) (err error) {
	f.edit(func(e *event.Event) { e.Status = response.StatusCode })
	original := response.Body
	var content io.Reader = original
	if mask {
		if content, err = f.session.masks().response(response); err != nil {
			return err
		}
	}
	content = f.listening.response(response, content)
	switched := response.StatusCode == http.StatusSwitchingProtocols
	response.Body = body{fromServer{source: content, flow: f, sized: response.ContentLength >= 0 && !switched}, original}
	if upgraded, ok := original.(io.Writer); ok && switched {
		server := socket{response.Body, upgraded, f}
		response.Body = server
		if f.session.policy.Models.reads(f.request) {
			response.Body = f.checkSocket(server)
		}
	}
	return nil
}

type body struct {
	io.Reader
	io.Closer
}

// socket is the server's end of a WebSocket.
type socket struct {
	io.ReadCloser
	server io.Writer
	flow   *flow
}

func (s socket) Write(p []byte) (int, error) {
	if err := s.flow.maySend(); err != nil {
		return 0, err
	}
	n, err := s.server.Write(p)
	s.flow.countSent(n)
	return n, err
}

// copyBuffers is a pool of buffers of one size. Each frame costs the guest time, so a long response gets
// the largest; a stream that may be open for hours gets a small one.
type copyBuffers struct{ pool sync.Pool }

var (
	smallBuffers = &copyBuffers{sync.Pool{New: func() any { return new(make([]byte, 32<<10)) }}}
	largeBuffers = &copyBuffers{sync.Pool{New: func() any { return new(make([]byte, rpc.ChunkSize)) }}}
)

func (c *copyBuffers) Get() []byte  { return *c.pool.Get().(*[]byte) }
func (c *copyBuffers) Put(b []byte) { c.pool.Put(&b) }
