package registry

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"atelier/sessions/config"
	"atelier/sessions/lazy"
)

// uv and Poetry keep a login under an index's name. A project can give any URL that name, so a name
// counts only where the user's own settings also give its URL.

var notInVariable = lazy.Regexp(`[^A-Z0-9]`)

func variableFor(name string) string {
	return notInVariable().ReplaceAllString(strings.ToUpper(name), "_")
}

func (d *discovery) addUvLogins(named []uvIndex) {
	for _, index := range named {
		prefix := "UV_INDEX_" + variableFor(index.Name)
		login := nameLogin(d.Host.Getenv(prefix+"_USERNAME"), d.Host.Getenv(prefix+"_PASSWORD"))
		own, err := Parse(Pip, index.URL)
		if err != nil || login == (Login{}) {
			continue
		}
		d.addLoginWhere(login, func(r Registry) bool { return r.String() == own.String() })
		// With authenticate = "always", uv does not ask unless it has one.
		d.Env = append(d.Env, prefix+"_USERNAME="+addedOnTheHost, prefix+"_PASSWORD="+addedOnTheHost)
	}
}

// poetrySettings is Poetry's config.toml and auth.toml.
type poetrySettings struct {
	Repositories map[string]struct{ URL string }
	Logins       map[string]struct{ Username, Password string } `toml:"http-basic"`
}

// addPoetrysLogins also opens those of its repositories that are indexes. The others are for
// uploads, and as in Poetry their logins serve the indexes on the same server.
func (d *discovery) addPoetrysLogins() error {
	var settings poetrySettings
	folder := cmp.Or(d.Host.Getenv("POETRY_CONFIG_DIR"), filepath.Join(nativeConfig(d.Host), "pypoetry"))
	for _, name := range []string{"config.toml", "auth.toml"} {
		if err := d.readUsers(filepath.Join(folder, name), config.DecodeTOML, &settings); err != nil {
			return err
		}
	}
	addresses := map[string]string{}
	for name, repository := range settings.Repositories {
		addresses[variableFor(name)] = repository.URL
	}
	for _, pair := range d.Host.Environ() {
		if match := poetryVariable().FindStringSubmatch(pair); match != nil {
			addresses[match[1]] = match[2]
		}
	}
	var all []Registry
	for _, name := range slices.Sorted(maps.Keys(addresses)) {
		own, err := Parse(Pip, addresses[name])
		if err != nil {
			continue // such as a folder
		}
		username, password := d.Host.Getenv("POETRY_HTTP_BASIC_"+name+"_USERNAME"), d.Host.Getenv("POETRY_HTTP_BASIC_"+name+"_PASSWORD")
		for inFile, login := range settings.Logins {
			if variableFor(inFile) == name {
				username, password = cmp.Or(username, login.Username), cmp.Or(password, login.Password)
			}
		}
		own.setLogin(cmp.Or(own.Login(), nameLogin(username, password)))
		all = append(all, own)
		isOwn := func(r Registry) bool { return r.String() == own.String() }
		if strings.HasSuffix(own.Prefix, "simple") && !slices.ContainsFunc(d.Registries, isOwn) {
			d.Registries = append(d.Registries, own)
		}
		d.addLoginWhere(own.Login(), isOwn)
	}
	// What .netrc has for a server is meant for reading, so it outranks a login for uploads.
	err := d.addNetrcLogins()
	for _, own := range all {
		d.addLoginWhere(own.Login(), func(r Registry) bool { return r.Serves(own.request("")) })
	}
	return err
}

var poetryVariable = lazy.Regexp(`^POETRY_REPOSITORIES_(\w+)_URL=(.+)`)

// nameLogin is none without a password, which the tool would then take from a keyring.
func nameLogin(name, password string) Login { return pairLogin(name + ":" + password) }
