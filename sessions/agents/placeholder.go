package agents

import (
	"encoding/base64"
	"encoding/json"
	"strings"
	"time"

	"atelier/sessions/egress"
)

// placeholderLife is long enough that an agent never tries to renew what it holds.
const placeholderLife = 365 * 24 * time.Hour

// PlaceholderLogin is a sign-in as the cage has it. None of it is worth anything elsewhere.
type PlaceholderLogin struct {
	Access, Refresh string
	// ID has the real identity token's claims, which the agent shows, and no signature.
	ID              string
	Scopes          []string
	Issued, Expires time.Time
	// Profile has the fields that the preset keeps of the account's, by their dotted paths.
	Profile map[string]any
}

func (a Account) secretName() string {
	return "ATELIER_LOGIN_" + strings.ToUpper(strings.ReplaceAll(a.preset.Name, "-", "_"))
}

func (a Account) placeholderFor(g grant) *PlaceholderLogin {
	today := time.Now().UTC().Truncate(24 * time.Hour) // so that files that hold it seldom change
	s := &PlaceholderLogin{
		Access: egress.Placeholder(a.secretName()), Refresh: egress.Placeholder("REFRESH"),
		Scopes: strings.Fields(g.Scope), Issued: today, Expires: today.Add(placeholderLife), Profile: g.Profile,
	}
	if parts := strings.Split(g.ID, "."); len(parts) == 3 {
		s.ID = parts[0] + "." + parts[1] + ".unsigned"
	}
	return s
}

// Placeholder returns the cage's placeholders for the sign-in, or nil where nobody is signed in.
func (a Account) Placeholder() (*PlaceholderLogin, error) {
	if a.preset.Login == nil {
		return nil, nil
	}
	_, g, err := a.read()
	if err != nil || g.Access == "" {
		return nil, err
	}
	return a.placeholderFor(g), nil
}

// Claim follows keys into the identity token, for a preset's templates.
func (s *PlaceholderLogin) Claim(keys ...string) (value any) {
	if parts := strings.Split(s.ID, "."); len(parts) == 3 {
		claims, _ := base64.RawURLEncoding.DecodeString(strings.TrimRight(parts[1], "="))
		_ = json.Unmarshal(claims, &value) // a token that does not parse has no claims
	}
	return follow(value, keys)
}

// answer builds a token endpoint's answer from the placeholders, and the parts of the real answer that are no secret.
func (s *PlaceholderLogin) answer(real []byte) []byte {
	fields := map[string]any{"token_type": "Bearer", "scope": strings.Join(s.Scopes, " ")}
	var given map[string]any
	_ = json.Unmarshal(real, &given) // none is given for a renewal
	for name, value := range given {
		if _, isText := value.(string); !isText && !secretName().MatchString(name) {
			fields[name] = withoutSecretKeys(value)
		}
	}
	fields["access_token"] = s.Access
	fields["refresh_token"] = s.Refresh
	fields["expires_in"] = int(placeholderLife.Seconds())
	if s.ID != "" {
		fields["id_token"] = s.ID
	}
	encoded, _ := json.Marshal(fields)
	return encoded
}

func withoutSecretKeys(value any) any {
	object, _ := value.(map[string]any)
	for name, inner := range object {
		object[name] = withoutSecretKeys(inner)
		if secretName().MatchString(name) {
			delete(object, name)
		}
	}
	if _, isList := value.([]any); isList {
		return nil
	}
	return value
}
