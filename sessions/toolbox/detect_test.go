package toolbox

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"atelier/sessions/config"
	"atelier/sessions/control"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// projectOf takes names and contents in turn.
func projectOf(t *testing.T, files ...string) config.Project {
	project := config.Project{Dirs: config.Dirs{Config: t.TempDir()}, Root: must(filepath.EvalSymlinks(t.TempDir())), State: t.TempDir()}
	for i := 0; i < len(files); i += 2 {
		must(0, os.MkdirAll(filepath.Dir(filepath.Join(project.Root, files[i])), 0o700))
		must(0, os.WriteFile(filepath.Join(project.Root, files[i]), []byte(files[i+1]), 0o600))
	}
	return project
}

func TestDetect(t *testing.T) {
	for wanted, files := range map[string][]string{
		"[] [] ":                                                 {"README.md", "", "pyproject.toml", "[tool.ruff]"},
		"[go@1.24.3] [go] go mod download":                       {"go.mod", "\ufeffmodule m\r\n\r\ngo 1.22\r\ntoolchain go1.24.3\r\n"},
		"[go@1.21.13] [go] go mod download":                      {"go.mod", "module m\ngo 1.16"},
		"[go@1.25.0] [go] go mod download":                       {"go.work", "go 1.25.0\nuse ./a"},
		"[] [npm] npm ci":                                        {"package.json", `{"engines": {"node": ">=18"}}`, "package-lock.json", "", ".nvmrc", "lts/Iron\r\n"},
		"[node@22.3.0] [npm] npm ci":                             {"package.json", "{", "package-lock.json", "{}", ".nvmrc", "# ours\nv22.3.0 \n"},
		"[node@24 bun@1] [npm] bun install --frozen-lockfile":    {"package.json", `{"engines": {"node": "^24.1"}}`, "bun.lock", ""},
		"[pnpm@8] [npm] pnpm install --frozen-lockfile":          {"package.json", "{}", "pnpm-lock.yaml", "lockfileVersion: '6.0'"},
		"[pnpm@9.1.0] [npm] pnpm install":                        {"package.json", `{"packageManager": "pnpm@9.1.0+sha512.ab"}`},
		"[] [npm] pnpm install":                                  {"package.json", `{"packageManager": "pnpm@https://evil.test/$(x)"}`},
		"[yarn@4] [npm] yarn install --immutable":                {"package.json", "{}", "yarn.lock", "__metadata:"},
		"[yarn@1] [npm] yarn install --frozen-lockfile":          {"package.json", "{}", "yarn.lock", "# yarn lockfile v1"},
		"[python@3.12] [pip] pip install uv && uv sync --frozen": {"uv.lock", "", ".python-version", "3.12\r\n"},
		"[] [pip] pip install -r requirements.txt --group dev -e '.[test]'": {
			"requirements.txt", "", "pyproject.toml", "[project]\nname = 'a'\noptional-dependencies = {test = [], '; rm' = []}\n[dependency-groups]\ndev = []",
		},
	} {
		offer := Detect(projectOf(t, files...).Root)
		if got := fmt.Sprint(offer.Toolchains, " ", offer.Registries, " ", offer.Setup); got != wanted {
			t.Errorf("%q: got %q, want %q", files, got, wanted)
		}
	}
}

func TestAnOfferWidensOnlyWhatWasAccepted(t *testing.T) {
	project := projectOf(t, "go.mod", "module m\ngo 1.24.0")
	expect := func(pending bool, registries string) {
		t.Helper()
		settings := must(project.Load())
		must(AddAccepted(project, &settings))
		if offer := must(PendingOffer(project)); (offer != nil) != pending || strings.Join(settings.Registries, " ") != registries {
			t.Errorf("the offer is %v, and the registries %q", offer, settings.Registries)
		}
	}
	expect(true, "")
	must(0, Answer(project, control.OfferAnswer{Offer: *must(PendingOffer(project)), Accepted: true}))
	expect(false, "go")
	must(0, os.WriteFile(filepath.Join(project.Root, "package.json"), []byte("{}"), 0o600))
	expect(true, "go")
	must(0, Answer(project, control.OfferAnswer{Offer: *must(PendingOffer(project))}))
	expect(false, "go")
	must(0, Withdraw(project))
	expect(false, "")
}

func TestAProjectNamesNoImageOfTheHosts(t *testing.T) {
	project, outside := projectOf(t, "own.tar", ""), filepath.Join(projectOf(t, "other.tar", "").Root, "other.tar")
	for image, allowed := range map[string]bool{
		"python:3.12": true, "images.example.com/a/b@sha256:00": true, "own.tar": true,
		outside: false, must(filepath.Rel(project.Root, outside)): false, "localhost/a": false, "10.0.0.1/a": false, "host.test:5000/a": false, "[::1]/a": false,
	} {
		settings := config.Config{Project: config.Shared{Image: image}}
		settings.Image = image
		if _, err := locate(project, settings); (err == nil) != allowed {
			t.Errorf("%s: %v", image, err)
		}
	}
}
