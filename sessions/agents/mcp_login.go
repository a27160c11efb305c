package agents

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"atelier/sessions/config"
	"atelier/sessions/egress"
)

// stepTime bounds each request of a sign-in. The user's part, in the browser, has no limit.
const stepTime = 30 * time.Second

// MCPClient is an OAuth client that the user has registered. Without an ID, Atelier registers one.
type MCPClient struct {
	ID, Secret string
	// Port is where the browser comes back to. Zero takes any.
	Port uint16
}

// MCPLogin is one sign-in, by the authorization code flow of the MCP specification.
type MCPLogin struct {
	Server MCPServer
	Client MCPClient
	// ForUser stores the result for every project whose agent has the server in the user's set-up.
	ForUser   bool
	Transport http.RoundTripper
	// Show tells the user which page to open. Pasted has the addresses that their browser was sent to, if it is on another computer.
	Show   func(address string)
	Pasted <-chan string
}

// Run signs in, and stores the tokens.
func (l MCPLogin) Run(ctx context.Context, project config.Project) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprint("127.0.0.1:", l.Client.Port))
	if err != nil {
		return fmt.Errorf("wait for the browser: %w", err)
	}
	defer listener.Close()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	var granted grant
	var seen loginTrace
	client := &http.Client{Transport: seen.watching(l.keeping(&granted)), Timeout: stepTime}
	show := l.Show
	l.Show = func(address string) {
		seen.reachedBrowser = true
		show(address)
	}
	handler, err := auth.NewAuthorizationCodeHandler(l.settings(client, listener, "http://localhost:"+port+"/callback"))
	if err != nil {
		return err
	}
	request, response, err := l.knock(ctx, client) //nolint:bodyclose // knock has closed it
	if err != nil {
		return egress.WithAdvice(err)
	}
	if err := handler.Authorize(ctx, request, response); err != nil {
		return fmt.Errorf("sign in to %s: %w", l.Server, seen.explain(err))
	}
	if granted.Access == "" {
		return errors.New("the server gave no token")
	}
	account := l.Server.Account(project)
	if !l.ForUser {
		return account.project.Write(granted)
	}
	if err := account.user.Write(granted); err != nil {
		return err
	}
	return account.ForgetProject()
}

func (l MCPLogin) settings(client *http.Client, listener net.Listener, callback string) *auth.AuthorizationCodeHandlerConfig {
	settings := &auth.AuthorizationCodeHandlerConfig{
		Client: client, RedirectURL: callback, RequestRefreshToken: true, AcceptUnadvertisedIss: true,
		AuthorizationCodeFetcher: func(ctx context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
			return l.awaitBrowser(ctx, listener, args.URL)
		},
	}
	if l.Client.ID == "" {
		settings.DynamicClientRegistrationConfig = &auth.DynamicClientRegistrationConfig{Metadata: &oauthex.ClientRegistrationMetadata{
			ClientName: "Atelier", RedirectURIs: []string{callback}, TokenEndpointAuthMethod: "none",
			GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"},
		}}
		return settings
	}
	settings.PreregisteredClient = &oauthex.ClientCredentials{ClientID: l.Client.ID}
	if l.Client.Secret != "" {
		settings.PreregisteredClient.ClientSecretAuth = &oauthex.ClientSecretAuth{ClientSecret: l.Client.Secret}
	}
	return settings
}

// knock sends the server a request with no token. Its answer may say where to sign in, and for which scopes.
func (l MCPLogin) knock(ctx context.Context, client *http.Client) (*http.Request, *http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, l.Server.String(), strings.NewReader(`{"jsonrpc": "2.0", "id": 1, "method": "ping"}`))
	if err != nil {
		return nil, nil, err
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	response, err := client.Do(request)
	if err != nil {
		return nil, nil, err
	}
	_ = response.Body.Close() // only its head counts
	// A server may want a token for some calls only, so its metadata is looked for whatever it has answered.
	return request, &http.Response{StatusCode: http.StatusUnauthorized, Header: response.Header, Body: http.NoBody}, nil
}

// keeping returns a transport that notes the token endpoint's answer, with all that a renewal needs.
func (l MCPLogin) keeping(granted *grant) http.RoundTripper {
	return roundTripper(func(r *http.Request) (*http.Response, error) {
		if r.URL.Scheme != "https" {
			return nil, errors.New("a sign-in goes only over HTTPS")
		}
		if r.Body == nil {
			return l.Transport.RoundTrip(r)
		}
		r = r.Clone(r.Context())
		fields, form := fieldsOf(r)
		if fields["grant_type"] != "" {
			r.Header.Set("Accept", "application/json") // GitHub would answer with a form
		}
		response, err := l.Transport.RoundTrip(r)
		if err != nil || !startsSignIn(fields) || response.StatusCode/100 != 2 {
			return response, err
		}
		defer response.Body.Close()
		answer, err := io.ReadAll(io.LimitReader(response.Body, maxTokenBody))
		if err != nil {
			return nil, err
		}
		*granted, err = newGrant(r, answer, fields, form)
		if err != nil {
			return nil, err
		}
		granted.Server = l.Server.String()
		granted.TokenURL = r.URL.String()
		granted.Basic = r.Header.Get("Authorization")
		passed := *response
		passed.Body = io.NopCloser(bytes.NewReader(answer))
		return &passed, nil
	})
}

// awaitBrowser returns what the authorization server has sent the browser back with. Any page can send
// it to the listener, so only an answer with this sign-in's state counts.
func (l MCPLogin) awaitBrowser(ctx context.Context, listener net.Listener, address string) (*auth.AuthorizationResult, error) {
	page, err := url.Parse(address)
	if err != nil || page.Scheme != "https" {
		return nil, errors.New("the page to sign in at is not an https:// one")
	}
	state := page.Query().Get("state")
	answers := make(chan url.Values, 1)
	server := &http.Server{ReadHeaderTimeout: stepTime, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("state") != state {
			http.NotFound(w, r)
			return
		}
		_, _ = io.WriteString(w, "You can close this page, and go back to Atelier.\n")
		select {
		case answers <- r.URL.Query():
		default: // the page was loaded twice
		}
	})}
	go server.Serve(listener) //nolint:errcheck // it ends when it is closed
	defer func() {
		// The page is sent first. A browser may hold a spare connection, which is not waited for.
		ctx, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
		defer cancel()
		_ = server.Shutdown(ctx)
	}()
	l.Show(address)
	var answer url.Values
	select {
	case answer = <-answers:
	case pasted := <-l.Pasted:
		_, query, _ := strings.Cut(strings.TrimSpace(pasted), "?")
		answer, _ = url.ParseQuery(query) // what counts is checked below
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if answer.Get("code") == "" {
		return nil, fmt.Errorf("the browser came back with no code: %q", strings.TrimSpace(answer.Get("error")+" "+answer.Get("error_description")))
	}
	return &auth.AuthorizationResult{Code: answer.Get("code"), State: answer.Get("state"), Iss: answer.Get("iss")}, nil
}
