package egress

import (
	"io"
	"net/http"
	"sync"

	"atelier/sessions/egress/model"
)

// Listener hears a session's conversations with models. It changes nothing that passes.
type Listener interface {
	// Follows reports whether a model answers at a path.
	Follows(path string) bool
	// Begin starts an exchange for a request by the process with that wire.Process.Run. mask hides the session's secrets.
	Begin(path string, run uint64, mask func(string) string) Exchange
}

// Exchange is one request to a model, and its response.
type Exchange interface {
	// Request takes the request's JSON. It is called once, and may run beside the first calls of Message.
	Request(body []byte)
	// Message takes a JSON message of the response, before the cage has the end of it.
	Message(message []byte)
	// End follows a response, or as much of it as came. lost says that some of that could not be taken apart.
	End(lost bool)
}

// listening passes a flow's exchanges to the Listener. A WebSocket has one after another.
type listening struct {
	mu       sync.Mutex
	exchange Exchange
	messages model.Messages
	// answered is set once a response has begun. A request that fails has used no tokens.
	answered bool
	// reading counts the request that is being read, whose memory is the flow's.
	reading sync.WaitGroup
}

// listen begins an exchange, if the Listener follows the flow's path.
func (f *flow) listen(request []byte) {
	listener := f.session.policy.Listener
	if listener == nil || !listener.Follows(f.request.Path) {
		return
	}
	exchange := listener.Begin(f.request.Path, f.snapshot().Run, func(text string) string { return f.session.masks().text(text) })
	l := &f.listening
	l.end()
	if f.request.Upgrade {
		exchange.Request(request) // sending a message overwrites it, and one has only what is new
	} else {
		l.reading.Go(func() { exchange.Request(request) }) // a long conversation must not delay its answer
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.exchange, l.messages.Each = exchange, exchange.Message
}

// active reports whether an exchange has begun.
func (l *listening) active() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.exchange != nil
}

func (l *listening) end() {
	l.reading.Wait()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.exchange != nil && l.answered {
		l.exchange.End(l.messages.Lost)
	}
	l.exchange, l.answered, l.messages.Lost = nil, false, false
	l.messages.Each = func([]byte) {}
}

// response returns the content of an HTTP response, which is heard as it is read.
func (l *listening) response(response *http.Response, content io.Reader) io.Reader {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.exchange == nil || response.StatusCode != http.StatusOK {
		return content
	}
	l.answered = true
	l.messages.SetContentType(response.Header.Get("Content-Type"))
	return &overheard{content, l, response.ContentLength}
}

type overheard struct {
	source io.Reader
	l      *listening
	// remaining is negative if the length is unknown. Otherwise the last byte ends the response, before any EOF.
	remaining int64
}

func (o *overheard) Read(p []byte) (int, error) {
	n, err := o.source.Read(p)
	o.l.mu.Lock()
	defer o.l.mu.Unlock()
	_, _ = o.l.messages.Write(p[:n]) // it never fails
	if o.remaining -= int64(n); o.remaining == 0 || err == io.EOF {
		o.l.messages.End()
	}
	return n, err
}

// hearFrame takes a piece of a message from a WebSocket's server.
func (l *listening) hearFrame(piece []byte, last bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.exchange != nil {
		l.answered = true
		l.messages.Add(piece, last)
	}
}
