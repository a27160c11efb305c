package toolbox

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"atelier/sessions/control"
	"atelier/sessions/egress/rule"
)

func TestDetectInSubfolders(t *testing.T) {
	const needsOne, module = `{"dependencies": {"a": "1"}}`, "module m\ngo 1.24.0"
	for wanted, files := range map[string][]string{
		"[go@1.24.0] [] [go npm] (cd api && go mod download) && (cd web && npm ci)": {
			"web/package.json", "{}", "web/package-lock.json", "{}", "api/go.mod", module,
		},
		"[go@1.24.3] [] [go] go mod download && (cd a/b/c && go mod download)": {
			"go.mod", "module m\ngo 1.24", "a/b/c/go.mod", "module m\ngo 1.24.3", "a/b/c/too-deep/go.mod", module,
		},
		"[go@1.25.0] [] [go] go mod download": {"go.work", "go 1.25.0\nuse ./a", "a/go.mod", module},
		"[] [] [npm] npm ci && (cd site && npm install --no-package-lock)": {
			"package.json", `{"workspaces": ["./packages/*"]}`, "package-lock.json", "{}", "site/package.json", needsOne,
			"packages/a/package.json", needsOne, "packages/a/b/package.json", needsOne, "esm/package.json", `{"type": "module"}`,
		},
		"[yarn@1] [] [npm] (cd ui && yarn install --frozen-lockfile)": {
			"ui/package.json", `{"workspaces": {"packages": ["apps/**"]}}`, "ui/yarn.lock", "", "ui/apps/a/package.json", needsOne,
		},
		"[yarn@1] [] [npm] yarn install --frozen-lockfile": {"package.json", "{}", "yarn.lock", "", "a/package.json", "{}", "a/yarn.lock", "__metadata:"},
		"[pnpm@10] [] [npm] pnpm install":                  {"package.json", "{}", "pnpm-workspace.yaml", "", "a/package.json", needsOne},
		"[node@22] [] [npm] (cd a && npm install --no-package-lock) && (cd b && npm install --no-package-lock)": {
			"a/package.json", needsOne, "a/.nvmrc", "22", "b/package.json", needsOne, "b/.nvmrc", "22.3.0",
		},
		"[node@22 pnpm@11.1.0] [] [npm] pnpm install":             {"package.json", `{"packageManager": "pnpm@11.1.0"}`},
		"[node@22 pnpm@11.2.0] [] [npm] pnpm install":             {"package.json", `{"packageManager": "pnpm@11.2.0"}`, ".nvmrc", "22.12.0"},
		"[node@24 pnpm@11.1.0] [] [npm] pnpm install":             {"package.json", `{"packageManager": "pnpm@11.1.0"}`, ".nvmrc", "24"},
		"[] [] [pip] pip install uv && uv sync --frozen":          {"uv.lock", "", "libs/a/pyproject.toml", "[project]\nname = 'a'"},
		"[] [] [pip] (cd api && pip install -r requirements.txt)": {"pyproject.toml", "[tool.ruff]", "api/requirements.txt", ""},
		"[] [cargo] [cargo] cargo fetch --locked && (cd fuzz && cargo fetch --locked)": {
			"Cargo.toml", "[workspace]", "Cargo.lock", "", "crates/a/Cargo.toml", "", "fuzz/Cargo.toml", "", "fuzz/Cargo.lock", "",
		},
		"[] [cargo] [cargo] ":                                {"Cargo.toml", ""},
		"[] [default-jdk-headless] [maven] ":                 {"settings.gradle.kts", "", "app/build.gradle.kts", ""},
		"[] [libyaml-dev ruby ruby-bundler ruby-dev] [gem] ": {"Gemfile", "ruby '>= 2.6.10'", ".ruby-version", "3.1.2"},
		"[ruby@3.2.2] [libyaml-dev] [gem] bundle install":    {"Gemfile", "source 'x'\r\nruby \"3.2.2\"\r\n", "Gemfile.lock", "", "engine/Gemfile", ""},
		"[ruby@3.4.1] [libyaml-dev] [gem] (cd api && bundle install)": {
			"api/Gemfile", `ruby file: ".ruby-version"`, "api/.ruby-version", "ruby-3.4.1\r\n", "api/Gemfile.lock", "",
		},
		"[] [default-jdk-headless maven] [maven] (cd server && mvn --batch-mode --quiet --fail-never dependency:go-offline)": {
			"server/pom.xml", "", "server/module/pom.xml", "",
		},
		"[] [] [] ": {
			"node_modules/a/package.json", needsOne, "examples/a/go.mod", module, ".hidden/go.mod", module, "-P/go.mod", module,
			"a b/go.mod", module, "a;b/go.mod", module, "$(a)/go.mod", module, ".gitignore", "old/", "old/a/go.mod", module,
		},
	} {
		offer := Detect(projectOf(t, files...).Root)
		if got := fmt.Sprint(offer.Toolchains, " ", offer.Packages, " ", offer.Registries, " ", offer.Setup); got != wanted {
			t.Errorf("%q: got %q, want %q", files, got, wanted)
		}
	}
}

func TestTheSearchForProjectsIsBounded(t *testing.T) {
	files := []string{".git/info/exclude", "p00"}
	for i := range 2 * maxSubprojects {
		files = append(files, fmt.Sprintf("p%02d/go.mod", i), "module m")
	}
	root := projectOf(t, files...).Root
	must(exec.Command("git", "init", "-q", root).Output())
	_ = os.Symlink("p01", filepath.Join(root, "link")) // Windows may refuse
	setup := Detect(root).Setup
	if strings.Count(setup, "cd ") != maxSubprojects || !strings.HasPrefix(setup, "(cd p01 ") {
		t.Error(setup)
	}
}

func offeredRules(t *testing.T, name, lock string) (rules []string) {
	for _, download := range Detect(projectOf(t, "package.json", "{}", name, lock).Root).Downloads {
		rules = append(rules, download.Rules...)
	}
	for _, text := range rules {
		if parsed, err := rule.Parse(text); err != nil || !slices.Equal(parsed.Methods, []string{"GET"}) || parsed.Path == "" {
			t.Errorf("%q is no read of a path: %v", text, err)
		}
	}
	return rules
}

func TestLockedDependenciesNameTheirDownloads(t *testing.T) {
	commit := strings.Repeat("ab12", 10)
	packages := map[string][2]string{
		"electron":                {"41.7.1", "GET github.com/electron/electron/releases/download/v41.7.1"},
		"playwright-core":         {"1.66.1", "GET cdn.playwright.dev/builds"},
		"@prisma/engines-version": {"7.1.0-6." + commit, "GET binaries.prisma.sh/all_commits/" + commit},
	}
	for _, format := range [][2]string{
		{"package-lock.json", "\"node_modules/NAME\": {\r\n      \"version\": \"VERSION\","},
		{"pnpm-lock.yaml", "packages:\n  'NAME@VERSION':\n"},
		{"pnpm-lock.yaml", "packages:\n  /NAME/VERSION:\n"},
		{"yarn.lock", "\nNAME@^1.0.0, NAME@1:\n  version \"VERSION\"\n"},
		{"yarn.lock", "\n\"NAME@npm:^1.0.0\":\n  version: VERSION\n"},
		{"bun.lock", `"NAME": ["NAME@VERSION", "", {}]`},
	} {
		lock := func(name, version string) string {
			return strings.NewReplacer("NAME", name, "VERSION", version).Replace(format[1])
		}
		for name, c := range packages {
			if rules := offeredRules(t, format[0], lock(name, c[0])); len(rules) == 0 || rules[0] != c[1] {
				t.Errorf("%q: got %q", lock(name, c[0]), rules)
			}
		}
		for _, other := range []string{
			lock("@sentry/electron", "7.1.0"), lock("is-electron", "2.2.2"), lock("electron-builder", "26.0.0"),
			lock("electron", "1/../../../../x"), lock("electron", "1.0.0-evil.test"), lock("@prisma/engines-version", "1.0.0"),
		} {
			if rules := offeredRules(t, format[0], other); len(rules) > 0 {
				t.Errorf("%q: got %q", other, rules)
			}
		}
	}
	var many string
	for i := range 3 * maxRules {
		many += fmt.Sprintf("\n  electron@%d.0.0:", i)
	}
	if rules := offeredRules(t, "pnpm-lock.yaml", many); len(rules) != maxRules {
		t.Errorf("got %q", rules)
	}
}

func TestAChangedLockFileOffersTheInstallAgain(t *testing.T) {
	project := projectOf(t, "web/package.json", "{}", "web/package-lock.json", "1")
	lock := func(content string) {
		must(0, os.WriteFile(filepath.Join(project.Root, "web/package-lock.json"), []byte(content), 0o600))
	}
	answer := func(again, accepted bool) (inForce control.Offer) {
		t.Helper()
		offer := must(PendingOffer(project))
		if offer == nil || offer.Again != again {
			t.Fatalf("the offer is %v", offer)
		}
		must(0, Answer(project, control.OfferAnswer{Offer: *offer, Accepted: accepted}))
		if offer := must(PendingOffer(project)); offer != nil {
			t.Fatalf("after its answer, the offer is %v", offer)
		}
		return must(AddAccepted(project, new(must(project.Load()))))
	}
	first := answer(false, true)
	lock("2")
	if answer(true, false).Dependencies != first.Dependencies {
		t.Error("a no would run the install")
	}
	lock("3")
	if answer(true, true).Dependencies == first.Dependencies {
		t.Error("a yes would not run the install")
	}
	lock(`"node_modules/electron": {"version": "41.7.1"}`)
	if len(answer(false, false).Downloads) > 0 {
		t.Error("a download is allowed without a yes")
	}
	must(0, Withdraw(project))
	lock(`"node_modules/electron": {"version": "41.7.1"}, "more": {}`)
	if offer := must(PendingOffer(project)); offer != nil {
		t.Errorf("after a no, the offer is %v", offer)
	}
}

func TestTheUsersImageTakesNoOfferedPackages(t *testing.T) {
	project := projectOf(t, "pom.xml", "")
	must(0, Answer(project, control.OfferAnswer{Offer: *must(PendingOffer(project)), Accepted: true}))
	for image, wanted := range map[string]int{"": 2, "own:1": 0} {
		settings := must(project.Load())
		settings.Image = image
		must(AddAccepted(project, &settings))
		if len(settings.Packages) != wanted {
			t.Errorf("with the image %q, the packages are %q", image, settings.Packages)
		}
	}
}

func TestGradlesDownloadIsOfferedOnlyAtItsOwnServer(t *testing.T) {
	for address, want := range map[string]string{
		`https\://services.gradle.org/distributions/gradle-8.10.2-bin.zip`:      "GET services.gradle.org/distributions/gradle-8.10.2-bin.zip",
		`https://services.gradle.org/distributions/gradle-9.0.0-rc-1-all.zip`:   "GET services.gradle.org/distributions/gradle-9.0.0-rc-1-all.zip",
		`https\://evil.test/services.gradle.org/distributions/gradle-8-bin.zip`: "",
		`https\://services.gradle.org/distributions/gradle-8/../../x-bin.zip`:   "",
	} {
		got := ""
		for _, download := range Detect(projectOf(t, "build.gradle", "", "gradle/wrapper/gradle-wrapper.properties", "a=b\r\ndistributionUrl="+address+"\r\n").Root).Downloads {
			got = download.Rules[0]
		}
		if got != want {
			t.Errorf("%s: got %q", address, got)
		}
	}
}
