package toolbox

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"atelier/sessions/control"
	"atelier/sessions/lazy"
)

// knownDownload is what a package fetches from outside its registry.
type knownDownload struct {
	name string
	// lockedAs finds the package in a lock file.
	lockedAs func() *regexp.Regexp
	// version picks, from the locked version, the part that replaces VERSION in the rules.
	version string
	rules   []string
	env     []string
}

// maxRules bounds the rules of one download, of which each locked version can add one.
const maxRules = 6

var knownDownloads = []knownDownload{
	{
		name: "Playwright's browsers", lockedAs: lockEntry("playwright-core"), version: `^(\d+)\.`,
		rules: []string{
			"GET cdn.playwright.dev/builds",
			"GET cdn.playwright.dev/dbazure/download/playwright/builds",
			"GET playwright.download.prss.microsoft.com/dbazure/download/playwright/builds",
			"GET storage.googleapis.com/chrome-for-testing-public",
		},
	},
	{
		name: "Electron", lockedAs: lockEntry("electron"), version: `^(\d{1,3}\.\d{1,3}\.\d{1,3}(-(alpha|beta)\.\d{1,3})?)$`,
		rules: []string{
			"GET github.com/electron/electron/releases/download/vVERSION",
			"GET release-assets.githubusercontent.com/github-production-release-asset/9384267", // the id of Electron's repository
		},
	},
	{
		name: "Prisma's engines", lockedAs: lockEntry("@prisma/engines-version"), version: `[.-]([0-9a-f]{40})$`,
		rules: []string{"GET binaries.prisma.sh/all_commits/VERSION"},
		env:   []string{"CHECKPOINT_DISABLE=1"}, // its usage report would be a question
	},
}

// gradleDistribution is what a project's gradlew fetches. Its version is read from the wrapper's settings.
var gradleDistribution = knownDownload{
	name:    "Gradle",
	version: `(?m)^\s*distributionUrl\s*[=:]\s*https\\?://services\.gradle\.org/distributions/gradle-(\d[\w.-]{0,30}-(bin|all))\.zip\s*$`,
	rules: []string{
		"GET services.gradle.org/distributions/gradle-VERSION.zip",
		"GET github.com/gradle/gradle-distributions/releases/download",
		"GET release-assets.githubusercontent.com/github-production-release-asset/696192900", // the id of that repository
	},
}

// lockEntry matches a package's name and version in the lock file of npm, of Yarn, or of pnpm or Bun.
// It starts with the name, since a search for a fixed start is many times quicker.
func lockEntry(name string) func() *regexp.Regexp {
	const version = `(\d[\w.-]*)`
	return lazy.Regexp(regexp.QuoteMeta(name) +
		`(?:": \{\s*"version": "` + version + `"|@[^\n]*:\r?\n +version:? "?` + version + `|[@/]` + version + `["':(])`)
}

// startsName reports whether a package's name can start after this text. @sentry/electron is not electron.
func startsName(before []byte) bool {
	return slices.ContainsFunc([]string{"\n", " ", `"`, "'", " /", "node_modules/"}, func(end string) bool {
		return bytes.HasSuffix(before, []byte(end))
	})
}

// addDownloads offers the downloads of the packages in a lock file.
func (d *detector) addDownloads(lock []byte) {
	const maxMentions = 1000
	for _, known := range knownDownloads {
		pattern := known.lockedAs()
		for _, at := range pattern.FindAllSubmatchIndex(lock, maxMentions) {
			if !startsName(lock[:at[0]]) {
				continue
			}
			locked := pattern.Expand(nil, []byte("$1$2$3"), lock, at)
			if version := match(known.version, locked); version != "" {
				d.addDownload(known, version)
			}
		}
	}
}

func (d *detector) addDownload(known knownDownload, version string) {
	i := slices.IndexFunc(d.Downloads, func(offered control.Download) bool { return offered.Name == known.name })
	if i < 0 {
		i = len(d.Downloads)
		d.Downloads = append(d.Downloads, control.Download{Name: known.name, Env: known.env})
	}
	for _, text := range known.rules {
		if rules := &d.Downloads[i].Rules; len(*rules) < maxRules {
			*rules = addNew(*rules, strings.Replace(text, "VERSION", version, 1))
		}
	}
}
