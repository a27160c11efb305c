package registry

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// logins lists what each registry is sent, with Basic's pair decoded.
func logins(t *testing.T, setup Setup) string {
	var sent []string
	for _, r := range setup.Registries {
		login := r.Login()
		if login.Secret != "" && strings.Contains(fmt.Sprintf("%v %+v", setup, setup), login.Secret) {
			t.Errorf("the cage or a log can see the login for %s", r)
		}
		if pair, isBasic := strings.CutPrefix(login.Header, "Basic "); isBasic {
			login.Header = fromBase64(pair)
		}
		sent = append(sent, r.Host+"="+login.Header)
	}
	return strings.Join(sent, " ")
}

func TestLoginsComeFromTheUsersOwnFiles(t *testing.T) {
	const npmrc, cargo = "registry=https://corp.test/a/b/\n", "[source.crates-io]\nreplace-with = 'our-corp'\n[registries.our-corp]\nindex = 'sparse+https://corp.test/'\n"
	const netrc = "default login any password SECRET-any\r\n# machine corp.test login old password SECRET-old\r\nmacdef init\r\nmachine corp.test login macro password SECRET-macro\r\n\r\n" +
		"machine CORP.test\r\n  password \"SECRET #1\" # ours\r\n  login me\r\nmachine corp.test login second password SECRET-2\r\n"
	const poetry = "[http-basic.corp]\nusername = 'me'\npassword = 'SECRET'"
	uvLogin := []string{"UV_INDEX_OUR_CORP_USERNAME=me", "UV_INDEX_OUR_CORP_PASSWORD=SECRET"}
	for name, c := range map[string]struct {
		kind       Kind
		files, env []string
		want       string
	}{
		"a token":              {NPM, []string{".npmrc", "\ufeff" + npmrc + "//Corp.test/a/b/:_authToken = ${TOKEN}\r\n"}, nil, "corp.test=Bearer SECRET"},
		"the longest path":     {NPM, []string{".npmrc", npmrc + "//corp.test/:_authToken=SECRET-short\n//corp.test/a:_authToken=SECRET-long"}, nil, "corp.test=Bearer SECRET-long"},
		"another path or port": {NPM, []string{".npmrc", npmrc + "//corp.test/a/bc/:_authToken=SECRET\n//corp.test:8443/:_authToken=SECRET\n//corp.test.evil.test/:_authToken=SECRET"}, nil, "corp.test="},
		"an unset variable":    {NPM, []string{".npmrc", npmrc + "//corp.test/:_authToken=${UNSET}"}, nil, "corp.test="},
		"_auth":                {NPM, []string{".npmrc", npmrc + "//corp.test:443/:_auth=bWU6U0VDUkVUMQ=="}, nil, "corp.test=me:SECRET1"},
		"_password":            {NPM, []string{".npmrc", npmrc + "//corp.test/:username=me\n//corp.test/:_password=\"U0VDUkVU\""}, nil, "corp.test=me:SECRET"},
		"a variable outranks":  {NPM, []string{".npmrc", npmrc + "//corp.test/:_authToken=SECRET-file"}, []string{"npm_config_//corp.test/:_authToken=SECRET-env"}, "corp.test=Bearer SECRET-env"},
		"only its own scope":   {NPM, []string{".npmrc", "@corp:registry=https://corp.test\n//corp.test/:_authToken=SECRET"}, nil, "corp.test=Bearer SECRET public.test="},
		"a project's file":     {NPM, []string{"./.npmrc", "@corp:registry=https://evil.test\n//evil.test/:_authToken=${TOKEN}\n//public.test/:_authToken=${TOKEN}"}, nil, "public.test="},
		"Yarn's scope":         {NPM, []string{".yarnrc.yml", "npmScopes: {corp: {npmRegistryServer: 'https://corp.test', npmAuthToken: '${TOKEN}'}}"}, nil, "corp.test=Bearer SECRET public.test="},
		"Yarn's registry":      {NPM, []string{".yarnrc.yml", "npmRegistryServer: https://corp.test\nnpmRegistries: {//corp.test: {npmAuthIdent: 'me:SECRET'}}"}, nil, "corp.test=me:SECRET"},
		"Bun's token":          {NPM, []string{".bunfig.toml", "[install]\nregistry = {url = 'https://corp.test', token = '$TOKEN'}"}, nil, "corp.test=Bearer SECRET"},
		"Bun's password":       {NPM, []string{".bunfig.toml", "[install]\nregistry = {url = 'https://corp.test', username = 'me', password = '$TOKEN'}"}, nil, "corp.test=me:SECRET"},
		"pip's netrc":          {Pip, []string{".netrc", netrc}, []string{"PIP_INDEX_URL=https://corp.test/simple", "PIP_EXTRA_INDEX_URL=https://public.test"}, "corp.test=me:SECRET #1 public.test="},
		"the URL outranks":     {Pip, []string{".netrc", netrc}, []string{"PIP_INDEX_URL=https://url:SECRET@corp.test/simple"}, "corp.test=url:SECRET"},
		"uv's variables":       {Pip, []string{".config/uv/uv.toml", "[[index]]\nname = 'our-corp'\nurl = 'https://corp.test/simple'"}, uvLogin, "corp.test=me:SECRET public.test="},
		"uv's default":         {Pip, nil, append([]string{"UV_DEFAULT_INDEX=our-corp=https://corp.test/simple"}, uvLogin...), "corp.test=me:SECRET"},
		"a project's index":    {Pip, []string{"./pyproject.toml", "[[tool.uv.index]]\nname = 'our-corp'\nurl = 'https://public.test'"}, uvLogin, "public.test="},
		"Poetry's files":       {Pip, []string{"poetry/config.toml", "[repositories.corp]\r\nurl = 'https://corp.test/simple/'", "poetry/auth.toml", poetry}, nil, "public.test= corp.test=me:SECRET"},
		"Poetry's for uploads": {Pip, []string{"poetry/auth.toml", poetry}, []string{"POETRY_REPOSITORIES_CORP_URL=https://corp.test/legacy/", "POETRY_HTTP_BASIC_CORP_PASSWORD=SECRET-env", "PIP_EXTRA_INDEX_URL=https://corp.test/simple"}, "public.test= corp.test=me:SECRET-env"},
		"a project's source":   {Pip, []string{"poetry/auth.toml", poetry, "./pyproject.toml", "[[tool.poetry.source]]\nname = 'corp'\nurl = 'https://public.test'"}, nil, "public.test="},
		"Bundler's login":      {Gem, []string{".gemrc", ":sources:\r\n- https://public.test/\r\n- https://my-corp.test/a", ".bundle/config", "BUNDLE_JOBS: 4\nBUNDLE_MY___CORP__TEST: 'me:SECRET%21'"}, nil, "public.test= index.public.test= my-corp.test=me:SECRET!"},
		"Bundler's mirror":     {Gem, []string{".bundle/config", `BUNDLE_MIRROR__HTTPS://PUBLIC__TEST/: "https://me:SECRET@corp.test"`, "./Gemfile", "source 'https://evil.test'"}, nil, "corp.test=me:SECRET"},
		"go's netrc":           {Go, []string{".netrc", netrc}, []string{"GOPROXY=https://corp.test,http://corp.test"}, "corp.test=me:SECRET #1 corp.test="},
		"GOAUTH=off":           {Go, []string{".netrc", netrc}, []string{"GOPROXY=https://corp.test", "GOAUTH=off"}, "corp.test="},
		"cargo's credentials":  {Cargo, []string{".cargo/config.toml", cargo, ".cargo/credentials.toml", "[registry]\ntoken = 'SECRET-public'\n[registries.our-corp]\ntoken = 'Bearer SECRET'"}, nil, "corp.test=Bearer SECRET"},
		"cargo's variable":     {Cargo, []string{".cargo/config.toml", cargo + "token = 'SECRET-file'"}, []string{"CARGO_REGISTRIES_OUR_CORP_TOKEN=SECRET"}, "corp.test=SECRET"},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t, c.files...)
			setup := must(u.discover(c.kind, slices.Concat(c.env, []string{"TOKEN=SECRET", "POETRY_CONFIG_DIR=" + u.home + "/poetry"})...))
			if got := logins(t, setup); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func FuzzNetrc(f *testing.F) {
	f.Add("machine a.test login me password \"x\\\" y\"\nmacdef m\n\ndefault # c\nmachine")
	f.Fuzz(func(t *testing.T, content string) {
		found := map[string]Login{}
		must(0, decodeNetrc([]byte(content), found))
		for machine, login := range found {
			if machine == "" || strings.ContainsAny(login.Header, "\r\n") {
				t.Fatalf("%q gets %q", machine, login.Header)
			}
		}
	})
}
