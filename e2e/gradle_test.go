//go:build linux

package e2e

import (
	"archive/zip"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"
)

// zipFolder writes a folder as a zip, below the folder's own name and with no compression.
func zipFolder(w io.Writer, folder string) error {
	archive := zip.NewWriter(w)
	defer archive.Close()
	return fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		header := &zip.FileHeader{Name: path.Join(filepath.Base(folder), name)}
		if entry.IsDir() {
			_, err := archive.Create(header.Name + "/")
			return err
		}
		content, err := os.ReadFile(filepath.Join(folder, name))
		if err != nil {
			return err
		}
		file, err := archive.CreateHeader(header)
		if err == nil {
			_, err = file.Write(content)
		}
		return err
	})
}

func TestLongGradle(t *testing.T) {
	inLongRun(t)
	p := newUser(t)
	found, _ := filepath.Glob(filepath.Join(p.testTool("gradle"), "share", "gradle-*"))
	distribution := found[0]
	p.write("settings.gradle", "")
	p.onHost(distribution + "/bin/gradle --offline --no-daemon --gradle-user-home " + t.TempDir() + " wrapper --no-validate-url; rm -r .gradle")
	p.write("build.gradle", `repositories { mavenCentral() }
		configurations { wanted }
		dependencies { wanted 'commons-io:commons-io:debian' }
		println configurations.wanted.files*.name`)
	server := p.serve(func(w http.ResponseWriter, r *http.Request) {
		switch name := path.Base(r.URL.Path); r.Host {
		case "services.gradle.org":
			version := strings.TrimPrefix(filepath.Base(distribution), "gradle-")
			http.Redirect(w, r, "https://github.com/gradle/gradle-distributions/releases/download/v"+version+"/"+name, http.StatusTemporaryRedirect)
		case "github.com":
			http.Redirect(w, r, "https://release-assets.githubusercontent.com/github-production-release-asset/696192900/"+name, http.StatusFound)
		case "release-assets.githubusercontent.com":
			_ = zipFolder(w, distribution) // the wrapper would say that it is cut
		default:
			p.serveArtifacts(w, r)
		}
	})
	// This machine's Maven names the default.
	public := p.hostOf(p.onHost(`python3 -m zipfile -e /usr/share/java/maven3-model-builder.jar ` + p.userHome() + `; grep -rhoP -m1 '<url>\Khttps[^<]+' ~/org/apache/maven/model/*.xml`))
	flags := server.as("corp.test", public, "services.gradle.org", "github.com", "release-assets.githubusercontent.com")
	p.settings(compilers)
	p.contains(p.try("toolchains", "--yes").stderr, "maven", "distributions/"+filepath.Base(distribution)+"-bin.zip")

	const build = onOneProcessor + `cd /workspace; rm -rf ~/.gradle/caches/modules-2
		sh gradlew --quiet --no-daemon help >/tmp/said || { cat /tmp/said; exit 1; }
		sed -n 1p /tmp/said`
	p.installs(server, flags, build, "[commons-io-debian.jar]")
	p.writeInHome(".m2/settings.xml", mavenMirror)
	p.installs(server, flags, build, "[commons-io-debian.jar]")
}
