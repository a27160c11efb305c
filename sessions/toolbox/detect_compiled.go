package toolbox

import (
	"slices"

	"golang.org/x/mod/modfile"
)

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
	if d.isInside("rust") && !d.has("Cargo.lock") || d.read("Cargo.toml") == nil {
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

var gradleFiles = []string{"build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"}

// java leaves Gradle to a project's wrapper, since Debian's is too old for most builds.
func (d *detector) java() {
	if d.isInside("java") {
		return
	}
	switch {
	case d.read("pom.xml") != nil:
		d.Packages = addNew(d.Packages, "default-jdk-headless", "maven")
		// That goal asks for more than a build needs, and a build fetches what it lacks, so a failure need not stop the start.
		d.needs("maven", "mvn --batch-mode --quiet --fail-never dependency:go-offline")
	case slices.ContainsFunc(gradleFiles, func(name string) bool { return d.read(name) != nil }):
		d.Packages = addNew(d.Packages, "default-jdk-headless")
		d.needs("maven")
		if version := match(gradleDistribution.version, d.read("gradle/wrapper/gradle-wrapper.properties")); version != "" {
			d.addDownload(gradleDistribution, version)
		}
	default:
		return
	}
	d.found("java", nil)
}
