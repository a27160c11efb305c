package registry

import (
	"archive/zip"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"atelier/guest/spec"
	"atelier/sessions/lazy"
)

const (
	// central is the id of Maven's built-in repository, which superPOM names in one of its libraries.
	central, superPOM = "central", "org/apache/maven/model/pom-4.0.0.xml"
	cageMavenSettings = "/etc/maven/settings.xml"
	// centralsMirror is the variable that Maven's wrapper downloads from, and that gradleScript reads.
	centralsMirror = "MVNW_REPOURL"
)

// gradleScript gives Gradle the mirror, since it reads no settings.xml. A file in the home is never
// replaced, so the address is not in it.
const gradleScript = `// From Atelier: mavenCentral() is the mirror in your Maven settings, if there is one.
def mirror = System.getenv('` + centralsMirror + `')
def redirect = { repositories ->
    repositories.withType(MavenArtifactRepository).all { repository ->
        if ("$repository.url/".startsWith(ArtifactRepositoryContainer.MAVEN_CENTRAL_URL)) {
            repository.url = mirror
            repository.allowInsecureProtocol = mirror.startsWith('http:')
        }
    }
}
if (mirror) {
    beforeSettings { settings ->
        [settings.buildscript, settings.pluginManagement].each { redirect(it.repositories) }
        if (settings.hasProperty('dependencyResolutionManagement')) redirect(settings.dependencyResolutionManagement.repositories)
    }
    allprojects { project -> [project.buildscript, project].each { redirect(it.repositories) } }
}
`

// maven opens the mirrors and repositories of the user's settings. One that only a pom.xml names
// stays closed, and gets no login.
func (d *discovery) maven() error {
	home := d.mavenHome()
	settings, err := d.usersMavenSettings(home)
	if err != nil {
		return err
	}
	open := func(place *mavenPlace) error {
		r, err := Parse(Maven, place.URL)
		if err != nil {
			return fmt.Errorf("%.40q in your settings.xml: %w", place.ID, err)
		}
		login, err := d.mavenLogin(settings, place.ID)
		r.setLogin(cmp.Or(login, r.Login()))
		if !slices.ContainsFunc(d.Registries, func(old Registry) bool { return old.String() == r.String() && old.Login() == r.Login() }) {
			d.Registries = append(d.Registries, r)
		}
		place.URL = r.String()
		return err
	}
	for i := range settings.Mirrors {
		if mirror := &settings.Mirrors[i]; mirror.Blocked == "true" || strings.HasPrefix(mirror.URL, "file:") {
			mirror.URL, mirror.Blocked = "http://0.0.0.0/", "true" // as Maven's own blocker has it
		} else if err := open(&mirror.mavenPlace); err != nil {
			return err
		}
	}
	for _, repository := range settings.repositories() {
		// One in a folder or a cloud's storage stays closed, as does one whose URL needs a property.
		readable := strings.HasPrefix(strings.ToLower(repository.URL), "http") && !strings.Contains(repository.URL, "${")
		if !readable || settings.mirrorOf(repository.mavenPlace) != nil {
			repository.URL, _, _ = strings.Cut(anyUserInURL().ReplaceAllString(repository.URL, "$1"), "?")
		} else if err := open(&repository.mavenPlace); err != nil {
			return err
		}
	}
	if mirror := settings.mirrorOf(mavenPlace{central, "https:"}); mirror != nil {
		d.Env = append(d.Env, centralsMirror+"="+mirror.URL)
		d.Files[spec.Home+"/.gradle/init.d/atelier.gradle"] = gradleScript
	} else if !settings.replacesCentral() {
		address := centralOf(home)
		if address == "" {
			address, err = d.builtIn(Maven, "a mirror in ~/.m2/settings.xml")
		}
		// It gets no login. A server with its id is for a company's repository that takes its place.
		_, addErr := d.add(Maven, address)
		if err := cmp.Or(err, addErr); err != nil {
			return err
		}
	}
	if len(d.Registries) == 0 {
		return errors.New("your settings.xml leaves no repository that is read over HTTP; add a mirror that is")
	}
	if len(settings.Mirrors)+len(settings.Profiles) == 0 {
		return nil
	}
	settings.Servers = nil
	text, err := xml.MarshalIndent(settings, "", "  ")
	// Debian's Maven reads that file anyway. Any other does from 3.9 on, through the variable.
	d.Files[cageMavenSettings] = string(text)
	d.Env = append(d.Env, "MAVEN_ARGS=--global-settings "+cageMavenSettings)
	return err
}

// mavenHome returns the folder of the user's Maven, or "". Its files answer sooner than a JVM starts.
func (d *discovery) mavenHome() string {
	var candidates []string
	for _, folder := range filepath.SplitList(d.Host.Getenv("PATH")) {
		if program, err := filepath.EvalSymlinks(filepath.Join(folder, "mvn")); err == nil && !d.Host.InProject(folder) {
			above := filepath.Dir(filepath.Dir(program))
			candidates = []string{above, filepath.Join(above, "libexec")} // the second is Homebrew's
			break
		}
	}
	for _, home := range append(candidates, d.Host.Getenv("MAVEN_HOME"), d.Host.Getenv("M2_HOME")) {
		if !d.Host.InProject(home) && stampOf(filepath.Join(home, "bin", "m2.conf")) != (stamp{}) {
			return home
		}
	}
	if candidates == nil {
		return ""
	}
	// It is a version manager's stand-in. If it fails, the toolbox's Maven names the default.
	version, _, _ := d.ask(nil, "mvn", "--batch-mode", "--version")
	_, rest, _ := strings.Cut(version, "Maven home:")
	home, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(home)
}

// centralOf returns the repository that is built into a Maven, or "".
func centralOf(home string) string {
	if home == "" {
		return ""
	}
	jars, _ := fs.Glob(os.DirFS(home), "lib/maven-model-builder*.jar") // the pattern is valid
	for _, name := range jars {
		if jar, err := zip.OpenReader(filepath.Join(home, name)); err == nil {
			pom, err := fs.ReadFile(jar, superPOM)
			if errors.Join(err, jar.Close()) == nil {
				return centralInPOM(string(pom))
			}
		}
	}
	return ""
}

var firstRepository = lazy.Regexp(`(?s)<repository>.*?<url>(https://[^<]+)</url>`)

func centralInPOM(pom string) string {
	if match := firstRepository().FindStringSubmatch(pom); match != nil {
		return match[1]
	}
	return ""
}

var mavenIndex = lazy.Regexp(`^(maven-metadata|archetype-catalog)\.xml(\.(md5|sha1|sha256|sha512|asc))?$`)

// inMavenLayout reports whether a path ends in an index, or in GROUP/ARTIFACT/VERSION and a file that
// is named after the last two. The grammar alone would take most of a server's own API too.
func inMavenLayout(path string) bool {
	segments := strings.Split(strings.NewReplacer("%2B", "+", "%2b", "+").Replace(path[1:]), "/")
	slices.Reverse(segments)
	if mavenIndex().MatchString(segments[0]) || path == "/.meta/prefixes.txt" {
		return true
	}
	// A snapshot's files have the time of their build in place of that word.
	return len(segments) >= 4 && strings.HasPrefix(segments[0], segments[2]+"-"+strings.TrimSuffix(segments[1], "SNAPSHOT"))
}
