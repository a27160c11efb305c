package registry

import (
	"cmp"
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	"atelier/sessions/egress/rule"
)

// addNpmLogins gives each registry the login for the longest beginning of its URL, as npm does.
// The keys are //HOST/PATH/:FIELD.
func (d *discovery) addNpmLogins(settings npmSettings) {
	fields := map[string]string{}
	// A variable's key is in lower case, so it comes later and outranks a file's.
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if at := strings.LastIndex(key, ":"); strings.HasPrefix(key, "//") && at > 0 {
			fields[strings.ToLower(strings.TrimRight(d.expand(key[:at]), "/")+key[at:])] = settings[key]
		}
	}
	d.addLogins(func(r Registry) Login {
		servers := []string{rule.Authority(r.Host, r.Port)}
		if r.Port == r.Scheme.DefaultPort() {
			servers = append(servers, r.Host)
		}
		unset := ""
		for path := strings.ToLower(r.Prefix); ; path = path[:strings.LastIndex(path, "/")] {
			for _, server := range servers {
				field := func(name string) string { return fields["//"+server+path+":"+name] }
				pair := cmp.Or(fromBase64(field("_auth")), field(plainPair), field("username")+":"+fromBase64(field("_password")))
				if login := cmp.Or(tokenLogin("Bearer ", field("_authtoken")), pairLogin(pair)); login != (Login{}) {
					return login
				}
				unset = cmp.Or(unset, field(unsetVariable))
			}
			if path == "" {
				if unset != "" {
					d.noteUnset(r.String(), unset)
				}
				return Login{}
			}
		}
	})
}

// plainPair is a field of our own, for the NAME:PASSWORD that Yarn and Bun keep unencoded.
const plainPair = "pair"

// unsetVariable is another, for the name of a variable that a login needs and does not get.
const unsetVariable = "unset"

func fromBase64(text string) string {
	decoded, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return ""
	}
	return string(decoded)
}

// setLogin notes another manager's token or NAME:PASSWORD for a registry, under npm's keys.
func setLogin(into any, address, token, pair string) {
	_, place, _ := strings.Cut(address, "//")
	for field, value := range map[string]string{"_authToken": token, plainPair: pair} {
		if place != "" && value != "" {
			into.(npmSettings)["//"+place+":"+field] = value
		}
	}
}
