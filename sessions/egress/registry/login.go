package registry

import (
	"cmp"
	"encoding/base64"
	"net/url"
	"strings"

	"atelier/sessions/diagnostics"
)

// Login is what the gateway sends to a registry for the user. The zero value is none.
type Login struct {
	// Header is the value of Authorization, and Secret the part of it that must not be shown.
	Header, Secret string
	// Field names another header to send it in.
	Field string
}

// addedOnTheHost stands for a login where a tool in the cage insists on having one.
const addedOnTheHost = "added-on-the-host"

// MinPassword is the length below which a password is not masked, since it turns up in other text by chance.
const MinPassword = 8

// BasicLogin returns the login in a URL, if it has one. A user name with no password is a token.
func BasicLogin(user *url.Userinfo) Login {
	if user == nil {
		return Login{}
	}
	password, _ := user.Password()
	pair := base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password))
	return Login{Header: "Basic " + pair, Secret: cmp.Or(password, user.Username())}
}

// pairLogin returns the login for NAME:PASSWORD.
func pairLogin(pair string) Login {
	name, password, _ := strings.Cut(pair, ":")
	if password == "" {
		return Login{}
	}
	return BasicLogin(url.UserPassword(name, password))
}

// tokenLogin returns the login for a token. scheme is what stands before it in the header.
func tokenLogin(scheme, token string) Login {
	token = strings.TrimSpace(token)
	if token == "" {
		return Login{}
	}
	return Login{Header: scheme + token, Secret: token}
}

// Hide keeps the secret out of the log.
func (l Login) Hide() {
	if len(l.Secret) >= MinPassword {
		diagnostics.Hide(l.Secret)
	}
}

// Login returns what the user's own tool would send to the registry.
func (r Registry) Login() Login { return r.login() }

func (r *Registry) setLogin(login Login) {
	login.Hide()
	r.login = func() Login { return login }
}

// addLogins gives each registry whose URL has no login the one that find returns. Only the user's
// own settings open a registry, so a project cannot have a login sent to a server of its choice.
func (d *discovery) addLogins(find func(Registry) Login) {
	for i, r := range d.Registries {
		if r.Login() == (Login{}) {
			d.Registries[i].setLogin(find(r))
		}
	}
}

func (d *discovery) addLoginWhere(login Login, wanted func(Registry) bool) {
	d.addLogins(func(r Registry) Login {
		if wanted(r) {
			return login
		}
		return Login{}
	})
}
