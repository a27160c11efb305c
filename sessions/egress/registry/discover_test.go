package registry

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"atelier/sessions/config"
	"atelier/sessions/egress/rule"
)

// user has a home and a project, and no tool unless a test gives them a PATH.
type user struct {
	home, project string
	env           []string
}

// newUser writes files, given as name and content in turn. A name that starts with ./ is in the project.
func newUser(t testing.TB, files ...string) *user {
	u := &user{home: t.TempDir(), project: must(filepath.EvalSymlinks(t.TempDir()))}
	u.env = []string{"HOME=" + u.home, "USERPROFILE=" + u.home, "APPDATA=" + filepath.Join(u.home, ".config")}
	for file := range slices.Chunk(files, 2) {
		u.write(file[0], file[1])
	}
	return u
}

func (u *user) write(name, content string) {
	path := filepath.Join(u.home, name)
	if strings.HasPrefix(name, "./") {
		path = filepath.Join(u.project, name)
	}
	must(0, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o700)))
}

func (u *user) discover(ecosystem Kind, env ...string) (Setup, error) {
	host := config.Project{Root: u.project, State: u.home}.Host(slices.Concat(u.env, env))
	builtIn := func(Kind) (string, error) { return "https://public.test", nil }
	return Finder{Host: host, Project: u.project, BuiltIn: builtIn}.Discover(ecosystem)
}

// describe lists the registries that are open, and then each mapping.
func describe(setup Setup, err error) string {
	if err != nil {
		return err.Error()
	}
	var mapped []string
	for _, m := range setup.Mappings {
		mapped = append(mapped, fmt.Sprint(m.Name, "→", m.homes()))
	}
	return strings.ReplaceAll(fmt.Sprint(setup.Registries, slices.Sorted(slices.Values(mapped))), "https://", "")
}

func TestDiscoverAsksTheRealTools(t *testing.T) {
	if testing.Short() {
		t.Skip("runs real package managers")
	}
	u := newUser(t,
		"global", "registry=https://npm.test/a/\n@corp:registry=https://corp.test/\n",
		"goenv", "GOPROXY=https://me:password1@go.test/b,direct\nGOSUMDB=sum.test+key\nGOPRIVATE=corp.test\n",
		"pip.conf", "[global]\nindex-url = https://me:password1@pip.test/simple\nextra-index-url =\n  https://x.test/1\n  https://x.test/2\n",
		// Nothing in the project opens a registry, though the user is in it and has its programs on their PATH.
		"./.npmrc", "registry=https://project.test/\n",
		"./bin/go", "#!/bin/sh\necho '{\"GOPROXY\": \"https://project.test\"}'\n")
	t.Chdir(u.project)
	u.env = []string{
		"PATH=" + filepath.Join(u.project, "bin") + string(filepath.ListSeparator) + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME"), "UV_CONFIG_FILE=" + os.DevNull,
		"npm_config_globalconfig=" + filepath.Join(u.home, "global"), "npm_config_userconfig=" + filepath.Join(u.home, "none"),
		"GOENV=" + filepath.Join(u.home, "goenv"), "PIP_CONFIG_FILE=" + filepath.Join(u.home, "pip.conf"),
	}
	for ecosystem, want := range map[Kind]string{
		NPM: "[corp.test npm.test/a] [@corp→[corp.test]]", Go: "[go.test/b sum.test] [corp.test→[] corp.test→[]]",
		Pip: "[pip.test/simple x.test/1 x.test/2] []",
	} {
		t.Run(string(ecosystem), func(t *testing.T) {
			if _, err := exec.LookPath(string(ecosystem)); err != nil {
				t.Skip(err)
			}
			setup, err := u.discover(ecosystem)
			if got := describe(setup, err); got != want || strings.Contains(fmt.Sprint(setup.Env, setup.Files), "password") {
				t.Errorf("got %s and %v, want %s", got, setup.Env, want)
			}
		})
	}
}

func TestNpmsBuiltInRegistryDoesNotReplaceAProjects(t *testing.T) {
	if testing.Short() {
		t.Skip("runs real package managers")
	}
	if _, err := exec.LookPath("npm"); err != nil {
		t.Skip(err)
	}
	u := newUser(t, "./.npmrc", "registry=https://project.test/")
	got := describe(u.discover(NPM, "PATH="+os.Getenv("PATH"), "npm_config_globalconfig="+filepath.Join(u.home, "none")))
	if !strings.Contains(got, "'GET,HEAD project.test'") {
		t.Error(got)
	}
}

// The tools print their built-in registries with no use of the network.
func TestToolsNameTheirBuiltInRegistries(t *testing.T) {
	if testing.Short() {
		t.Skip("runs real package managers")
	}
	env := []string{"PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME"), "CARGO_HOME=" + t.TempDir(), "PIP_CONFIG_FILE=" + os.DevNull, "XDG_CONFIG_HOME=" + t.TempDir()}
	host := config.Project{Root: t.TempDir()}.Host(env)
	for _, tool := range []Kind{Pip, Cargo} {
		t.Run(string(tool), func(t *testing.T) {
			if _, _, err := host.Output(nil, string(tool), "--version"); err != nil {
				t.Skip(err)
			}
			setup, err := Finder{Host: host}.Discover(tool)
			if err != nil || setup.Registries[0].Scheme != rule.HTTPS || !strings.Contains(setup.Registries[0].Host, ".") {
				t.Fatalf("got %v, %v", setup.Registries, err)
			}
			inVM, err := AskBuiltIn(tool, func(_, script string) (string, error) {
				answer, _, err := host.Output(nil, "sh", "-ec", script)
				return answer, err
			})
			if inVM != setup.Registries[0].String() {
				t.Errorf("the script for a VM gives %q, %v, and the host's tool %s", inVM, err, setup.Registries[0])
			}
		})
	}
}

func TestDiscoverWithoutTheTool(t *testing.T) {
	for name, c := range map[string]struct {
		ecosystem  Kind
		files, env []string
		want       string
	}{
		"nothing set": {NPM, nil, nil, "[public.test] []"},
		"npmrc as Windows saves it": {
			NPM, []string{".npmrc", "\ufeff; ours\r\n@corp:registry = \"https://${CORP}/npm/\"\r\n//corp.test/:_authToken=a=b\r\nregistry=https://mirror.test # fast\r\nalways-auth\r\n"},
			[]string{"CORP=corp.test"}, "[corp.test/npm mirror.test] [@corp→[corp.test/npm]]",
		},
		"a variable for a scope":      {NPM, nil, []string{"NPM_CONFIG_@corp:registry=https://corp.test"}, "[corp.test public.test] [@corp→[corp.test]]"},
		"a scope with a bad address":  {NPM, []string{".npmrc", "@corp:registry=corp.test"}, nil, "[public.test] [@corp→[]]"},
		"Yarn 1":                      {NPM, []string{".yarnrc", "# yarn\n\"@corp:registry\" \"https://corp.test/\"\n"}, nil, "[corp.test public.test] [@corp→[corp.test]]"},
		"Yarn":                        {NPM, []string{".yarnrc.yml", "npmScopes:\n  corp:\n    npmRegistryServer: ${R:-https://corp.test}\n"}, nil, "[corp.test public.test] [@corp→[corp.test]]"},
		"pnpm":                        {NPM, []string{".config/pnpm/config.yaml", "registries:\n  https://corp.test/: {scopes: ['@corp']}\n  default: https://mirror.test"}, nil, "[corp.test mirror.test] [@corp→[corp.test]]"},
		"Bun":                         {NPM, []string{".bunfig.toml", "[install.scopes]\ncorp = { url = 'https://corp.test', token = 'x' }"}, nil, "[corp.test public.test] [@corp→[corp.test]]"},
		"a project opens nothing":     {NPM, []string{"./.npmrc", "registry=https://public.test/\n@team:registry=https://team.test"}, nil, "[public.test] [@team→[team.test]]"},
		"a project reads no variable": {NPM, []string{"./.npmrc", "@team:registry=https://team.test/${KEY}"}, []string{"KEY=private"}, "[public.test] [@team→[]]"},
		"a project moves no scope":    {NPM, []string{".npmrc", "@corp:registry=https://corp.test", "./.npmrc", "@corp:registry=https://public.test"}, nil, "[corp.test public.test] [@corp→[corp.test]]"},
		"a project's own registry":    {NPM, []string{"./.npmrc", "registry=https://me:password1@project.test/npm/"}, nil, "`atelier allow 'GET,HEAD project.test/npm'`"},
		"one that is a variable":      {NPM, []string{"./.yarnrc.yml", "npmRegistryServer: ${OURS}"}, nil, "Set NPM_CONFIG_REGISTRY"},
		"the user's outranks it":      {NPM, []string{".yarnrc.yml", "npmRegistryServer: https://mirror.test", "./.npmrc", "registry=https://project.test"}, nil, "[mirror.test] []"},
		"a file that is not valid":    {NPM, []string{".yarnrc.yml", "npmScopes: [password1"}, nil, ".yarnrc.yml is invalid"},

		"GOPRIVATE":        {Go, nil, []string{"GOPROXY=go.test", "GOPRIVATE=*.corp.test"}, "[go.test] [*.corp.test→[] *.corp.test→[]]"},
		"go's file":        {Go, []string{"env", "GONOSUMDB=corp.test\n"}, []string{"GOENV=~/env"}, "[public.test] [corp.test→[]]"},
		"GOPROXY ends off": {Go, nil, []string{"GOPROXY=go.test,off,public.test"}, "[go.test] []"},
		"GOPROXY=direct":   {Go, nil, []string{"GOPROXY=direct"}, "names no proxy"},

		"pip's file": {
			Pip, []string{".config/pip/pip.conf", "[global]\r\nindex_url: https://corp.test/simple\r\nextra-index-url =\r\n  https://x.test/1\r\n  https://x.test/2\r\n"},
			nil, "[corp.test/simple x.test/1 x.test/2] []",
		},
		"uv's variables": {Pip, nil, []string{"UV_DEFAULT_INDEX=https://mirror.test/simple", "UV_INDEX=corp=https://corp.test/simple"}, "[corp.test/simple mirror.test/simple] []"},
		"uv's file": {
			Pip, []string{".config/uv/uv.toml", "[[index]]\nurl = 'https://corp.test'\n[[index]]\nurl = 'https://mirror.test'\ndefault = true\n[[index]]\nurl = 'https://gpu.test'\nexplicit = true"},
			nil, "[corp.test mirror.test gpu.test] []",
		},
		"a project's own index":        {Pip, []string{"./pyproject.toml", "[[tool.uv.index]]\nurl = 'https://project.test/simple'\ndefault = true"}, nil, "'GET,HEAD project.test/simple'"},
		"one in uv.toml":               {Pip, []string{"./uv.toml", "index-url = 'https://project.test'"}, nil, "'GET,HEAD project.test'"},
		"the user's index outranks it": {Pip, []string{"./uv.toml", "index-url = 'https://project.test'"}, []string{"PIP_INDEX_URL=https://mirror.test"}, "[mirror.test] []"},
		"uv's pins": {Pip, []string{"./pyproject.toml", `
			[[tool.uv.index]]
			name = "corp"
			url = "https://corp.test/simple"
			[tool.uv.sources]
			Corp_Lib = { index = "corp" }
			torch = [{ index = "corp", marker = "sys_platform == 'linux'" }]
			local = { path = "." }`}, nil, "[public.test] [corp-lib→[corp.test/simple]]"},
		"Poetry's pins": {Pip, []string{"./pyproject.toml", `
			[[tool.poetry.source]]
			name = "corp"
			url = "https://corp.test"
			[tool.poetry.group.dev.dependencies]
			a = { version = "1", source = "corp" }
			b = "1"`}, nil, "[public.test] [a→[corp.test]]"},
		"Pipenv's pins": {Pip, []string{"./Pipfile", `
			source = [{ name = "pypi", url = "https://other.test" }, { name = "corp", url = "https://corp.test" }]
			[packages]
			a = { index = "corp" }
			b = { index = "pypi" }`}, nil, "[public.test] [a→[corp.test]]"},
		"a key that would take minutes": {Pip, []string{"./pyproject.toml", strings.Repeat("a.", 100_000) + "a = 1"}, nil, "too complex"},

		"cargo's own": {Cargo, nil, nil, "[public.test] []"},
		"cargo's registries": {
			Cargo, []string{".cargo/config.toml", "[registries]\ncorp.index = 'sparse+https://corp.test/i/'\nold.index = 'ssh://git.test/index'"},
			nil, "[public.test corp.test/i] []",
		},
		"a mirror in a variable": {
			Cargo, []string{".cargo/config.toml", "[source.crates-io]\nreplace-with = 'corp'"},
			[]string{"CARGO_REGISTRIES_CORP_INDEX=sparse+https://corp.test/"}, "[corp.test] []",
		},
		"a mirror that is a folder": {Cargo, []string{".cargo/config.toml", "[source]\ncrates-io.replace-with = 'ours'\nours.directory = '/crates'"}, nil, "which is no registry"},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t, c.files...)
			for _, variable := range c.env {
				u.env = append(u.env, strings.Replace(variable, "~", u.home, 1))
			}
			if got := describe(u.discover(c.ecosystem)); !strings.Contains(got, c.want) || strings.Contains(got, "password1") {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestMappingsOutliveAFailure(t *testing.T) {
	u := newUser(t, ".npmrc", "@corp:registry=https://corp.test")
	setup, err := Finder{Host: config.Project{Root: u.project}.Host(u.env), Project: u.project}.Discover(NPM)
	if !strings.Contains(fmt.Sprint(err), "set NPM_CONFIG_REGISTRY") || describe(setup, nil) != "[] [@corp→[corp.test]]" || setup.Stale() {
		t.Error(describe(setup, nil), err)
	}
	if u.write("./.npmrc", "@team:registry=https://team.test"); !setup.Stale() {
		t.Error("a new file of settings went unnoticed")
	}
}

func TestBrokenToolGivesNoDefault(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip(err)
	}
	u := newUser(t, "bin/npm", "#!/bin/sh\necho bad https://me:password1@corp.test >&2; exit 1")
	if got := describe(u.discover(NPM, "PATH="+filepath.Join(u.home, "bin"))); !strings.Contains(got, "bad https://corp.test") {
		t.Error(got)
	}
	if got := describe(u.discover(NPM, "PATH="+filepath.Join(u.home, "bin"), "NPM_CONFIG_REGISTRY=https://mirror.test")); got != "[mirror.test] []" {
		t.Error(got)
	}
}

func TestProjectCannotLinkToTheUsersFiles(t *testing.T) {
	u := newUser(t, "private", "@hidden:registry=https://hidden.test")
	if err := os.Symlink(filepath.Join(u.home, "private"), filepath.Join(u.project, ".npmrc")); err != nil {
		t.Skip(err)
	}
	if got := describe(u.discover(NPM)); got != "[public.test] []" {
		t.Error(got)
	}
}

func TestMisdirected(t *testing.T) {
	u := newUser(t, ".npmrc", "registry=https://one.test/public\n@corp:registry=https://one.test/private\n@lost:registry=?",
		"./Pipfile", "source = [{name = 'c', url = 'https://corp.test/simple'}]\npackages.corp-lib.index = 'c'")
	u.env = append(u.env, "GOPROXY=https://go.test/mod", "GOSUMDB=sum.test", "GONOPROXY=git.test/Corp", "GONOSUMDB=*.inside.test", "PIP_INDEX_URL=https://py.test/simple")
	for ecosystem, addresses := range map[Kind][2]string{
		NPM: {
			`one.test/private/@corp%2fx one.test/files/7/@corp/x/-/x-1.tgz one.test/public/@corpus%2fx one.test/public/corp blog.test/@corp/post`,
			`one.test/public/@corp%2fx one.test/public/%40CORP/x/1.0.0 one.test/public/@corp/x/-/x-1.tgz one.test/private/../public/@corp/x
			other.test/@corp%2Fx other.test/npm/@corp/x/-/x-1.tgz one.test/private/@lost%2fx`,
		},
		Go: {
			`go.test/mod/git.test/corp/@v/list go.test/mod/git.test/!corporate/@v/list go.test/mod/a.inside.test/x/@v/list sum.test/lookup/git.test/!corp@v1.0.0 git.test/Corp/x`,
			`go.test/mod/git.test/!corp/x/@v/list go.test/mod/git.test/%21corp/@latest other.test/p/git.test/!corp/@v/v1.0.0.zip
			sum.test/lookup/a.inside.test/x@v1.0.0 go.test/mod/sumdb/sum.test/lookup/a.inside.test/x@v1.0.0`,
		},
		Pip: {
			`corp.test/simple/corp-lib/ py.test/simple/corp-lib2/ files.test/corp_lib-1.0-py3-none-any.whl docs.test/corp-lib`,
			`py.test/simple/corp-lib/ py.test/simple/Corp.Lib other.test/simple/corp-lib/`,
		},
	} {
		setup := must(u.discover(ecosystem))
		for i, list := range addresses {
			for address := range strings.FieldsSeq(list) {
				q := must(RequestFor(must(url.Parse("https://" + address))))
				if _, wrong := setup.Misdirected(q); wrong != (i == 1) || wrong && !ecosystem.MayName(q) {
					t.Errorf("%s: misdirected is %v", address, wrong)
				}
			}
		}
	}
}

// Whatever a project's files hold, they open no registry and write only scopes into the cage's.
func FuzzProjectFiles(f *testing.F) {
	f.Add("@a:registry=https://a.test/\"\\nignore-scripts=false")
	f.Add("\"@a:registry\" \"https://a.test\"")
	f.Add("npmScopes: {a: {npmRegistryServer: 'https://a.test'}}\nregistries: {'https://b.test': {scopes: ['@']}}")
	f.Add("[install.scopes]\na = 'https://a.test'\n[[source]]\nname = 'a'\n[packages]\nb.index = 'a'")
	u := newUser(f)
	f.Fuzz(func(t *testing.T, content string) {
		for _, name := range []string{".npmrc", ".yarnrc", ".yarnrc.yml", "pnpm-workspace.yaml", "bunfig.toml", "uv.toml", "pyproject.toml", "Pipfile"} {
			u.write("./"+name, content)
			for _, ecosystem := range []Kind{NPM, Pip} {
				setup, err := u.discover(ecosystem)
				if err == nil && fmt.Sprint(setup.Registries) != "[https://public.test]" {
					t.Fatalf("%s opened %v", name, setup.Registries)
				}
				for line := range strings.Lines(setup.Files[cageNpmrc]) {
					if key, _, _ := strings.Cut(line, "="); key != "registry" && !scopeKey().MatchString(key) {
						t.Fatalf("%s wrote %q", name, line)
					}
				}
			}
			must(0, os.Remove(filepath.Join(u.project, name)))
		}
	})
}
