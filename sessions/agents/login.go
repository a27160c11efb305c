package agents

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"atelier/sessions/config"
	"atelier/sessions/diagnostics"
)

const (
	// earlyRefresh keeps a token from running out on its way to the server.
	earlyRefresh = time.Minute
	refreshTime  = 30 * time.Second
	maxTokenBody = 1 << 20
)

// signedOut is a failure that only a new sign-in mends.
type signedOut string

func (s signedOut) Error() string { return string(s) }

// challenged reports whether a vendor's front server took the request for a bot's.
func challenged(response *http.Response) bool {
	return response.Header.Get("Cf-Mitigated") == "challenge"
}

const challengeText = "the vendor wants proof of a browser, which an agent cannot give; try another network, or an API key"

// grant is a sign-in as the host keeps it.
type grant struct {
	Access  string    `json:"access"`
	Refresh string    `json:"refresh,omitempty"`
	ID      string    `json:"id,omitempty"`
	Scope   string    `json:"scope,omitempty"`
	Expires time.Time `json:"expires,omitzero"`
	Began   time.Time `json:"began"`
	// Client holds the fields that named the program to the server, and Form how it sent them.
	Client map[string]string `json:"client"`
	Form   bool              `json:"form,omitempty"`
	// UserAgent is the program's own, since a vendor may challenge any other.
	UserAgent string `json:"user_agent,omitempty"`
	// Profile is what the vendor said of the account's plan, at the time Profiled.
	Profile  map[string]any `json:"profile,omitempty"`
	Profiled time.Time      `json:"profiled,omitzero"`
	// Server is the MCP server that the sign-in is for, and TokenURL where it is renewed. Basic is the
	// header that names the client there, if Client does not.
	Server   string `json:"server,omitempty"`
	TokenURL string `json:"token_url,omitempty"`
	Basic    string `json:"basic,omitempty"`
}

func (g *grant) take(answer []byte) error {
	var tokens struct {
		Access    string      `json:"access_token"`
		Refresh   string      `json:"refresh_token"`
		ID        string      `json:"id_token"`
		Scope     string      `json:"scope"`
		ExpiresIn json.Number `json:"expires_in"`
	}
	if json.Unmarshal(answer, &tokens) != nil || tokens.Access == "" {
		return errors.New("the server's answer holds no access token that Atelier can read")
	}
	g.Access = tokens.Access
	g.Refresh = cmp.Or(tokens.Refresh, g.Refresh)
	g.ID = cmp.Or(tokens.ID, g.ID)
	g.Scope = cmp.Or(tokens.Scope, g.Scope)
	g.hide()
	g.Expires = time.Time{}
	if seconds, err := tokens.ExpiresIn.Float64(); err == nil {
		g.Expires = time.Now().Add(time.Duration(min(seconds, 1e9)) * time.Second)
	}
	return nil
}

// hide keeps the tokens out of the log.
func (g grant) hide() {
	for _, secret := range []string{g.Access, g.Refresh, g.ID, g.Client["client_secret"], g.Basic} {
		diagnostics.Hide(secret)
	}
}

func (g grant) due() bool { return !g.Expires.IsZero() && time.Until(g.Expires) < earlyRefresh }

// Account is where an agent's sign-in is stored. `atelier login` fills the user's. One that began in a
// cage is kept for that project alone, since whatever runs there may have influenced it.
type Account struct {
	// preset is nil for an MCP server's account.
	preset *Preset
	// name is what follows `atelier login`.
	name          string
	user, project config.Record[grant]
}

// Account returns the agent's account as a project sees it.
func (p *Preset) Account(project config.Project) Account {
	in := func(state string) config.Record[grant] {
		return config.Record[grant](filepath.Join(state, "logins", p.Name+".json"))
	}
	return Account{p, p.Name, in(project.Dirs.State), in(project.State)}
}

// read returns the project's own sign-in if it has one, or else the user's.
func (a Account) read() (config.Record[grant], grant, error) {
	record := a.project
	g, err := record.Read()
	if err == nil && g.Access == "" {
		record = a.user
		g, err = record.Read()
	}
	g.hide()
	return record, g, err
}

// Began is when the user's sign-in was made, or zero.
func (a Account) Began() time.Time {
	g, _ := a.user.Read() // signing in reports a damaged record
	return g.Began
}

// Forget removes the user's sign-in and the project's.
func (a Account) Forget() error { return errors.Join(forget(a.project), forget(a.user)) }

// ForgetProject removes the project's own sign-in, which would hide the user's.
func (a Account) ForgetProject() error { return forget(a.project) }

func forget(record config.Record[grant]) error {
	if err := os.Remove(string(record)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// token returns a valid access token other than the rejected one, if it can be renewed.
func (a Account) token(ctx context.Context, transport http.RoundTripper, rejected string) (string, error) {
	record, g, err := a.read()
	if err != nil {
		return "", err
	}
	return a.tokenOf(ctx, record, g, transport, rejected)
}

// tokenOf is token for a sign-in that has been read.
func (a Account) tokenOf(ctx context.Context, record config.Record[grant], g grant, transport http.RoundTripper, rejected string) (string, error) {
	g, err := a.freshGrant(ctx, record, g, transport, rejected)
	if err == nil && g.Access == "" {
		err = signedOut("nobody is signed in")
	}
	if _, isOut := errors.AsType[signedOut](err); isOut {
		return "", fmt.Errorf("%w; run `atelier login %s`", err, a.name)
	}
	return g.Access, err
}

// freshGrant refreshes the sign-in if it needs that. A server may honour a refresh token only once,
// so one workstation refreshes under the record's lock, and the others use its result.
func (a Account) freshGrant(ctx context.Context, record config.Record[grant], g grant, transport http.RoundTripper, rejected string) (grant, error) {
	// A rejected token that cannot be renewed is kept, since a server may reject it for one call alone.
	stale := func(g grant) bool { return g.Access != "" && (g.due() || g.Access == rejected && g.Refresh != "") }
	if !stale(g) {
		return g, nil
	}
	err := record.Update(func(stored *grant) error {
		stored.hide()
		if stale(*stored) {
			if err := stored.refresh(ctx, transport, a.tokenURL(*stored)); err != nil {
				return err
			}
		}
		g = *stored
		return nil
	})
	if err != nil {
		slog.Warn("a sign-in could not be renewed", "record", filepath.Base(string(record)), "error", err)
	}
	return g, err
}

func (a Account) tokenURL(g grant) string {
	if a.preset == nil {
		return g.TokenURL
	}
	return a.preset.Login.TokenURL
}

func (g *grant) refresh(ctx context.Context, transport http.RoundTripper, address string) error {
	if g.Refresh == "" {
		return signedOut("the sign-in has run out")
	}
	// Once sent, the old token is spent, so the answer is awaited even if the agent has given up.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), refreshTime)
	defer cancel()
	fields := map[string]string{"grant_type": "refresh_token", "refresh_token": g.Refresh}
	form := url.Values{}
	maps.Copy(fields, g.Client)
	encoded, _ := json.Marshal(fields)
	body := string(encoded)
	kind := "application/json"
	if g.Form {
		for name, value := range fields {
			form.Set(name, value)
		}
		body = form.Encode()
		kind = "application/x-www-form-urlencoded"
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Content-Type": {kind}, "Accept": {"application/json"}}
	if g.UserAgent != "" {
		request.Header.Set("User-Agent", g.UserAgent)
	}
	if g.Basic != "" {
		request.Header.Set("Authorization", g.Basic)
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return fmt.Errorf("renew the sign-in: %w", err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxTokenBody))
	if err != nil {
		return fmt.Errorf("renew the sign-in: %w", err)
	}
	switch status := response.StatusCode; {
	case status == http.StatusOK:
		return g.take(answer)
	case challenged(response):
		return errors.New("renew the sign-in: " + challengeText)
	case status == http.StatusBadRequest || status == http.StatusUnauthorized:
		return signedOut(fmt.Sprintf("the vendor would not renew the sign-in (status %d)", status))
	}
	return fmt.Errorf("renew the sign-in: the vendor answered with status %d", response.StatusCode)
}
