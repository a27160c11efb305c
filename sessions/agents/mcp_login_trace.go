package agents

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"atelier/sessions/egress"
)

// loginTrace is how far a sign-in has come. The SDK guesses the endpoints of a server with no
// metadata, so by its errors every wrong address is a failure to register.
type loginTrace struct {
	// status and isPage describe the server's answer to a request with no token.
	status int
	isPage bool
	// unreached is the failure of the latest request, if it got no answer.
	unreached                   error
	hasMetadata, reachedBrowser bool
}

func (t *loginTrace) watching(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(r *http.Request) (*http.Response, error) {
		response, err := next.RoundTrip(r)
		if t.unreached = err; err != nil {
			return nil, err
		}
		isPage := strings.Contains(response.Header.Get("Content-Type"), "html")
		if t.status == 0 || t.status/100 == 3 {
			t.status, t.isPage = response.StatusCode, isPage
		} else if r.Method == http.MethodGet && response.StatusCode == http.StatusOK && !isPage {
			t.hasMetadata = true
		}
		return response, nil
	})
}

// explain gives the likely cause of a failed sign-in.
func (t *loginTrace) explain(err error) error {
	switch {
	case t.unreached != nil:
		return egress.WithAdvice(t.unreached)
	case t.reachedBrowser:
		return fmt.Errorf("%.500w", err)
	case t.status == http.StatusNotFound && !t.hasMetadata:
		return errors.New("nothing is at that address (404); check its path, which often ends in /mcp")
	case t.hasMetadata:
		return fmt.Errorf("%.500w\nIf the server takes only clients that it knows, give --client-id and --callback-port", err)
	case t.status == http.StatusUnauthorized:
		return errors.New("the server wants a login, but offers no OAuth sign-in; if it takes a token, write ${NAME} in its settings, and start with --secret NAME@HOST")
	case t.isPage && t.status/100 != 5:
		return errors.New("that is a web page, and no MCP server; give the address that your agent's settings would have")
	case t.status/100 == 2:
		return errors.New("the server answers without a sign-in, and offers none; a session needs only a rule for it")
	}
	return fmt.Errorf("the server answers %d %s, and offers no OAuth sign-in", t.status, http.StatusText(t.status))
}
