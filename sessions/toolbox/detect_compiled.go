package toolbox

import "golang.org/x/mod/modfile"

// oldestGo is the last release of the first series that comes as a module. It builds older code.
const oldestGo = "1.21.13"

func (d *detector) golang() {
	if d.isMember("go") {
		d.readLock("go.sum")
		return
	}
	work := d.read("go.work")
	module := d.read("go.mod")
	if work == nil && modfile.ModulePath(module) == "" {
		return
	}
	if work != nil {
		d.found("go", everyFolder) // go takes the nearest go.work above, whatever that lists
	}
	d.readLock("go.sum")
	wanted := oldestGo
	for _, file := range [][]byte{work, module} {
		for _, directive := range []string{`go\s+`, `toolchain\s+go`} {
			if named := match(`(?m)^\s*`+directive+`(1\.[0-9a-z.]+)`, file); isOlder("go", wanted, named) {
				wanted = named
			}
		}
	}
	d.toolchain("go", wanted)
	d.needs("go", "go mod download")
}

// rust takes a crate inside another for a member or a dependency of it, unless it has a lock file of its own.
func (d *detector) rust() {
	manifest := d.read("Cargo.toml")
	if manifest == nil {
		return
	}
	d.checkRust("Cargo.toml", match(`rust-version\s*=\s*["'](1\.\d{1,3})`, manifest))
	for _, file := range []string{"rust-toolchain.toml", "rust-toolchain"} {
		d.checkRust(file, match(`(?m)^\s*(?:channel\s*=\s*["'])?(1\.\d{1,3}|nightly|beta)`, d.read(file)))
	}
	if d.isInside("rust") && !d.has("Cargo.lock") {
		return
	}
	d.found("rust", nil)
	d.Packages = addNew(d.Packages, "cargo")
	if d.readLock("Cargo.lock") == nil {
		d.needs("cargo") // fetching would write a lock file
		return
	}
	d.needs("cargo", "cargo fetch --locked")
}

func (d *detector) checkRust(file, version string) {
	if version != "" && isOlder("rust", debianRust, version) {
		d.notCovered(d.in("Rust "+version, file), "Debian's is "+debianRust+"; "+useAnImage)
	}
}

var gradleFiles = []string{"build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"}

// java leaves Gradle to a project's wrapper, since Debian's is too old for most builds.
func (d *detector) java() {
	isMaven := d.readPOM()
	isGradle := !isMaven && d.readGradleFiles()
	switch {
	case d.isInside("java"):
		return
	case isMaven:
		d.Packages = addNew(d.Packages, "default-jdk-headless", "maven")
		// That goal asks for more than a build needs, and a build fetches what it lacks, so a failure need not stop the start.
		d.needs("maven", "mvn --batch-mode --quiet --fail-never dependency:go-offline")
	case isGradle:
		d.Packages = addNew(d.Packages, "default-jdk-headless")
		d.needs("maven")
		d.gradleWrapper()
	default:
		return
	}
	d.found("java", nil)
}

const otherJava = "Debian's is " + debianJava + "; " + useAnImage

// readPOM reports whether there is one. A JDK also compiles for older releases.
func (d *detector) readPOM() bool {
	pom := d.read("pom.xml")
	for _, element := range []string{`maven\.compiler\.release`, `maven\.compiler\.target`, `java\.version`, `release`} {
		if version := match(`<`+element+`>\s*(\d\d)\s*<`, pom); version != "" && isOlder("java", debianJava, version) {
			d.notCovered(d.in("Java "+version, "pom.xml"), otherJava)
		}
	}
	return pom != nil
}

// readGradleFiles reports whether there are any. Gradle's toolchain has to be the very version that is named.
func (d *detector) readGradleFiles() (found bool) {
	for _, file := range gradleFiles {
		script := d.read(file)
		if script == nil {
			continue
		}
		found = true
		if version := match(`(?:JavaLanguageVersion\.of|jvmToolchain)[ (]+["']?(\d{1,2})\b`, script); version != "" && version != debianJava {
			d.notCovered(d.in("Java "+version, file), otherJava)
		}
		// Gradle's own plugins have no version.
		if match(`(\b(?:id|kotlin)[ (]+["'][\w.-]+["'][ ).]+version\b|alias\(\w+\.plugins\.|kotlin-dsl)`, script) != "" {
			d.notCovered(d.in("plugins", file), "Gradle's plugin portal stays closed; allow it when asked, or add it to your Maven settings")
		}
	}
	return found
}

func (d *detector) gradleWrapper() {
	const file = "gradle/wrapper/gradle-wrapper.properties"
	settings := d.read(file)
	if version := match(gradleDistribution.version, settings); version != "" {
		d.addDownload(gradleDistribution, version)
	} else if settings != nil {
		d.notCovered(d.in("the download", file), "it is not from Gradle's own server; allow it when asked")
	}
	if settings == nil || !d.has("gradlew") {
		d.notCovered("Gradle for "+d.folder+"/", "there is no gradlew; run `gradle wrapper` on your computer")
	}
}
