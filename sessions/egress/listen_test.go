package egress

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/klauspost/compress/zstd"
)

// transcript is a Listener that tells all that it hears.
type transcript struct{ requests, answers chan string }

func listenTo(policy *Policy) transcript {
	heard := transcript{make(chan string, 16), make(chan string, 16)}
	policy.Listener = heard
	return heard
}

func (transcript) Follows(path string) bool                             { return path == "/v1/responses" }
func (t transcript) Begin(string, uint64, func(string) string) Exchange { return t }
func (t transcript) Request(body []byte)                                { t.requests <- string(body) }
func (t transcript) Message(message []byte)                             { t.answers <- string(message) }
func (t transcript) End(lost bool)                                      { t.answers <- fmt.Sprint("lost: ", lost) }

func TestAStreamIsHeardAndNotHeldBack(t *testing.T) {
	policy := allowing("api.openai.com")
	heard, more := listenTo(&policy), make(chan string)
	r := newRig(t, policy, func(w http.ResponseWriter, request *http.Request) {
		fmt.Fprintf(w, ": %s\n", request.Header.Get("Accept-Encoding"))
		for ok, next := true, ""; ok; next, ok = <-more {
			_, _ = io.WriteString(w, next)
			_ = http.NewResponseController(w).Flush()
		}
	})
	packed := must(zstd.NewWriter(nil)).EncodeAll([]byte(`{"input":"Hello"}`), nil)
	request := must(http.NewRequest(http.MethodPost, "https://api.openai.com/v1/responses", strings.NewReader(string(packed))))
	request.Header = http.Header{"Content-Encoding": {"zstd"}, "Accept-Encoding": {"br"}}
	response := must(r.client.Do(request))
	defer response.Body.Close()
	stream := bufio.NewReader(response.Body)
	r.equal(must(stream.ReadString('\n')), ": identity\n")
	r.equal(<-heard.requests, `{"input":"Hello"}`)

	more <- "data: {half"
	r.equal(must(stream.ReadString('f')), "data: {half")
	more <- "}\n\n"
	must(stream.Discard(3))
	r.equal(len(heard.answers), 1)
	close(more)
	r.equal(<-heard.answers+" "+<-heard.answers, "{half} lost: false")
}

func TestASocketsExchangesAreHeard(t *testing.T) {
	policy := allowing("api.openai.com")
	heard := listenTo(&policy)
	r := newRig(t, policy, func(w http.ResponseWriter, request *http.Request) {
		conn := must(websocket.Accept(w, request, nil))
		defer conn.CloseNow() //nolint:errcheck // the client has gone
		for kind, message, err := conn.Read(t.Context()); err == nil; kind, message, err = conn.Read(t.Context()) {
			_ = conn.Write(t.Context(), kind, append([]byte("to "), message...))
		}
	})
	conn, _, err := websocket.Dial(t.Context(), "wss://api.openai.com/v1/responses", &websocket.DialOptions{HTTPClient: r.client}) //nolint:bodyclose // the library's
	must(0, err)
	for _, message := range []string{`{"a":1}`, `{"a":2}`} {
		must(0, conn.Write(t.Context(), websocket.MessageText, []byte(message)))
		_, answer, _ := conn.Read(t.Context())
		r.equal(string(answer), "to "+<-heard.requests)
	}
	_ = conn.CloseNow()
	for _, want := range []string{`to {"a":1}`, "lost: false", `to {"a":2}`, "lost: false"} {
		r.equal(<-heard.answers, want)
	}
}

func TestAFailedRequestIsNoExchange(t *testing.T) {
	policy := allowing("api.openai.com")
	heard := listenTo(&policy)
	r := newRig(t, policy, http.NotFound)
	r.expect(404, "not found", "POST https://api.openai.com/v1/responses", "{}")
	r.event("allow api.openai.com:443 api.openai.com")
	r.equal(len(heard.answers), 0)
}

// HTTP/2 tells of a body's end only after its last byte, by when the cage may have run the call, or hung up.
func TestAWholeResponseIsHeardWithItsLastByte(t *testing.T) {
	heard := listenTo(new(Policy))
	l := listening{exchange: heard}
	l.messages.Each = heard.Message
	content := l.response(&http.Response{StatusCode: http.StatusOK, ContentLength: 2}, strings.NewReader("{}"))
	if must(content.Read(make([]byte, 2))); len(heard.answers) != 1 {
		t.Error("the cage has the response, and the listener has not")
	}
}
