package agents

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

// An agent picks its model by the account's plan. It asks for the plan only when it signs in,
// which it does in a scratch VM. So the host asks, and keeps the answer with the sign-in.

const (
	// profileLife is how long a change of plan can go unnoticed.
	profileLife = 24 * time.Hour
	profileTime = 10 * time.Second
)

// ProfileDue reports whether the vendor should be asked for the account's plan.
func (a Account) ProfileDue() bool {
	_, g, _ := a.read() // a damaged record is reported where the sign-in is used
	return g.Access != "" && a.preset.Login.ProfileURL != "" && time.Since(g.Profiled) > profileLife
}

// UpdateProfile asks the vendor for the account's plan, and stores the answer.
func (a Account) UpdateProfile(ctx context.Context, transport http.RoundTripper) error {
	ctx, cancel := context.WithTimeout(ctx, profileTime)
	defer cancel()
	token, err := a.token(ctx, transport, "")
	if err != nil {
		return err
	}
	answer, err := a.askProfile(ctx, transport, token)
	if errors.Is(err, errRejected) {
		token, err = a.token(ctx, transport, token)
		if err == nil {
			answer, err = a.askProfile(ctx, transport, token)
		}
	}
	if err != nil {
		return err
	}
	profile := map[string]any{}
	for _, field := range a.preset.Login.Profile {
		switch value := follow(answer, strings.Split(field, ".")); value.(type) {
		case string, bool, float64:
			profile[field] = value
		}
	}
	record, _, err := a.read()
	if err != nil {
		return err
	}
	return record.Update(func(stored *grant) error {
		// Somebody may have signed in anew meanwhile.
		if stored.Access == token {
			stored.Profile = profile
			stored.Profiled = time.Now()
		}
		return nil
	})
}

var errRejected = errors.New("the vendor rejected the sign-in")

func (a Account) askProfile(ctx context.Context, transport http.RoundTripper, token string) (answer any, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, a.preset.Login.ProfileURL, nil)
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + token}, "Accept": {"application/json"}}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	switch {
	case response.StatusCode == http.StatusUnauthorized:
		return nil, errRejected
	case response.StatusCode != http.StatusOK:
		return nil, fmt.Errorf("the vendor answered with status %d", response.StatusCode)
	case json.NewDecoder(io.LimitReader(response.Body, maxTokenBody)).Decode(&answer) != nil:
		return nil, errors.New("the vendor's answer is not JSON")
	}
	return answer, nil
}

// follow returns what parsed JSON has under these keys, or nil.
func follow(value any, keys []string) any {
	for _, key := range keys {
		object, _ := value.(map[string]any)
		value = object[key]
	}
	return value
}
