package toolbox

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"atelier/sessions/control"
)

func TestPythonSuitsTheProjectsRange(t *testing.T) {
	for text, wanted := range map[string]string{
		">=3.11,<3.13": "[python@3.12]", ">= 3.9": "[]", "==3.11.*": "[python@3.11]", "~=3.10.2": "[python@3.10]", "~=3.10": "[]", "^3.11": "[]", "~3.11": "[python@3.11]",
		">=3.14": "[python@3.14]", "==3.11.4": "[python@3.11.4]", ">=3.8 <3.10 || 3.11.*": "[python@3.11]", ">=3.9,!=3.13.*": "[python@3.12]", "*": "[]", ">=3.13.0rc1": "[]",
	} {
		for _, manifest := range []string{"[project]\nname = 'a'\nrequires-python = '%s'", "[tool.poetry.dependencies]\npython = '%s'"} {
			offer := Detect(projectOf(t, "pyproject.toml", fmt.Sprintf(manifest, text), "poetry.lock", "").Root)
			if got := fmt.Sprint(offer.Toolchains); got != wanted || offer.NotCovered != nil {
				t.Errorf("%s: got %s and %v", text, got, offer.NotCovered)
			}
		}
	}
}

func FuzzPythonRange(f *testing.F) {
	f.Add("~=3, ^3.1.2.3 <4 || 3.*")
	f.Fuzz(func(t *testing.T, text string) {
		if !(pythonRange{text: text + " || 3.12.*"}).allows("3.12") {
			t.Errorf("%q outweighs its alternative", text)
		}
	})
}

func TestTheOfferSaysWhatItDoesNotCover(t *testing.T) {
	const wrapper, gradle = "gradle/wrapper/gradle-wrapper.properties", "distributionUrl=https://services.gradle.org/distributions/gradle-8.14-bin.zip"
	many := []string{"go.mod", "module m"}
	for i := range maxSubprojects + 2 {
		many = append(many, fmt.Sprintf("p%d/go.mod", i), "module m")
	}
	for _, c := range []struct {
		files         []string
		offered, gaps string
	}{
		{[]string{"Pipfile.lock", `{"_meta": {"requires": {"python_version": "3.11"}}}`}, "[python@3.11] pip install pipenv && pipenv sync", ""},
		{[]string{"api/Pipfile", "[requires]\r\npython_version = '3.10'\r\n"}, "[python@3.10] (cd api && pip install pipenv && pipenv install --dev --skip-lock)", ""},
		{[]string{"pyproject.toml", "[tool.poetry]\nname = 'a'"}, "pip install poetry", "the dependencies in pyproject.toml"},
		{[]string{"uv.lock", "", "pyproject.toml", "project.optional-dependencies.test = []\ndependency-groups = {dev = [], tests = []}"}, "--frozen --extra test --group tests", ""},
		{[]string{"a/Pipfile", "python_version = '3.11'", "b/Pipfile", "python_version = '3.12'"}, "[python@3.12]", "the Python in a/Pipfile"},
		{[]string{"Cargo.toml", "rust-version = '1.85.0'", "a/Cargo.toml", `rust-version="1.90"`, "rust-toolchain", "nightly"}, "", "Rust nightly in rust-toolchain, Rust 1.90 in a/Cargo.toml"},
		{[]string{"pom.xml", "<java.version>17</java.version>", "a/pom.xml", "<maven.compiler.release>25</maven.compiler.release>"}, "mvn", "Java 25 in a/pom.xml"},
		{[]string{"build.gradle", "plugins { id 'java' }"}, "", "Gradle for ./"},
		{[]string{"build.gradle", "plugins { id 'java' }\nJavaLanguageVersion.of(21)", "gradlew", "", wrapper, gradle}, "", ""},
		{
			[]string{"settings.gradle", "", "gradlew", "", wrapper, gradle, "a/build.gradle.kts", `id("a.b") version "1"; JavaLanguageVersion.of(17)`},
			"", "Java 17 in a/build.gradle.kts; plugins in a/build.gradle.kts",
		},
		{[]string{"a/package.json", `{"packageManager": "pnpm@9.0.0"}`, "a/pnpm-lock.yaml", "", "b/package.json", "{}", "b/pnpm-lock.yaml", ""}, "[pnpm@9.0.0]", "b/"},
		{[]string{"My App/go.mod", "module m", "package.json", `{"workspaces": ["@a/*"]}`, "@a/b/package.json", `{"dependencies": {"a": "1"}}`}, "[] npm", `"My App/"`},
		{many, "cd p7", "p8/, p9/"},
	} {
		offer := Detect(projectOf(t, c.files...).Root)
		var gaps []string
		for _, row := range offer.Rows() {
			if row[0] == control.NotCovered {
				gaps = append(gaps, row[1])
			}
		}
		if got := fmt.Sprint(offer.Toolchains, " ", offer.Setup); !strings.Contains(got, c.offered) || strings.Join(gaps, "; ") != c.gaps {
			t.Errorf("%q: got %q, without %q", c.files, got, gaps)
		}
	}
}

func TestARepeatedOfferNamesTheChangedLockFile(t *testing.T) {
	project := projectOf(t, "go.mod", "module m", "go.sum", "", "web/package.json", "{}", "web/package-lock.json", "1")
	must(0, Answer(project, control.OfferAnswer{Offer: *must(PendingOffer(project)), Accepted: true}))
	must(0, os.WriteFile(filepath.Join(project.Root, "web/package-lock.json"), []byte("2"), 0o600))
	offer := must(PendingOffer(project))
	if got := fmt.Sprint(offer.Question(), offer.Rows()[1][:2]); got != "Install the dependencies again?[Changed web/package-lock.json]" {
		t.Error(got)
	}
}
