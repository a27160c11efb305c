package toolbox

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	goversion "go/version"
	"hash"
	"io"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"atelier/sessions/control"
)

const (
	// What the standard toolbox has.
	standardNode, standardPython = "20", "3.13"
	// What Debian's packages have.
	debianJava, debianRust = "21", "1.85"
	// maxManifest and maxLock are as much of a file as is read, and maxRead as much of them all.
	maxManifest, maxLock, maxRead = 1 << 20, 32 << 20, 128 << 20
	// maxSubprojects bounds the subfolders that an offer installs in.
	maxSubprojects = 8
)

// detector reads files that a stranger wrote. Nothing of them reaches the offer but versions and
// names that fit a strict pattern, and the quoted names of folders that are left out.
type detector struct {
	root *os.Root
	control.Offer
	// folder is the one being read, and steps install what it needs.
	folder string
	steps  []string
	// projects are those found so far, outermost first.
	projects []subproject
	// pythons are the ranges of versions that folders ask for.
	pythons []pythonRange
	// dependencies is nil until a file has listed some.
	dependencies hash.Hash
	bytesRead    int64
	tomlRead     int
}

// subproject is a folder with the files of one language.
type subproject struct {
	language, folder string
	// members are patterns of the folders below that its own install covers.
	members []string
}

// Detect works out from a project's files what its tests need.
func Detect(project string) control.Offer {
	root, err := os.OpenRoot(project)
	if err != nil {
		return control.Offer{}
	}
	defer root.Close()
	d := &detector{root: root}
	setup := d.readFolder(".")
	installs := 0
	for _, folder := range subfolders(root) {
		if !isPlain(folder) {
			d.leaveOut(folder, "the offer takes only plain names of folders; install there yourself")
		} else if installs == maxSubprojects {
			d.leaveOut(folder, fmt.Sprintf("the offer installs in %d subfolders at most; install there yourself", maxSubprojects))
		} else if steps := d.readFolder(folder); len(steps) > 0 {
			setup = append(setup, "(cd "+folder+" && "+strings.Join(steps, " && ")+")")
			installs++
		}
	}
	d.choosePython()
	d.Setup = strings.Join(setup, " && ")
	d.Toolchains = slices.DeleteFunc(d.Toolchains, func(wanted string) bool {
		return wanted == "node@"+standardNode || wanted == "python@"+standardPython
	})
	if d.dependencies != nil {
		d.Dependencies = fmt.Sprintf("%x", d.dependencies.Sum(nil)[:16])
	}
	return d.Offer
}

// readFolder returns the commands that install a folder's dependencies.
func (d *detector) readFolder(folder string) []string {
	d.folder = folder
	d.steps = nil
	files, projects := len(d.Files), len(d.projects)
	d.golang()
	d.node()
	d.python()
	d.rust()
	d.java()
	d.ruby()
	if folder != "." && len(d.steps) == 0 && len(d.projects) == projects {
		d.Files = d.Files[:files] // nothing came of them
	}
	return d.steps
}

func (d *detector) found(language string, members []string) {
	d.projects = append(d.projects, subproject{language, d.folder, members})
}

// isInside reports whether the folder is below a project in a language.
func (d *detector) isInside(language string) bool {
	return slices.ContainsFunc(d.projects, func(p subproject) bool {
		_, inside := below(p.folder, d.folder)
		return inside && p.language == language
	})
}

// isMember reports whether the install of a project further up covers the folder.
func (d *detector) isMember(language string) bool {
	return slices.ContainsFunc(d.projects, func(p subproject) bool {
		rest, inside := below(p.folder, d.folder)
		return inside && p.language == language && slices.ContainsFunc(p.members, func(pattern string) bool { return covers(pattern, rest) })
	})
}

// has reports whether the folder has one of the files.
func (d *detector) has(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		info, err := d.root.Stat(path.Join(d.folder, name))
		return err == nil && info.Mode().IsRegular()
	})
}

// read returns nil for a file that is not there.
func (d *detector) read(name string) []byte { return d.readUpTo(name, maxManifest) }

// readLock is read for a file whose change calls for another install.
func (d *detector) readLock(name string) []byte {
	content := d.readUpTo(name, maxLock)
	if content != nil {
		digest := sha256.Sum256(content)
		d.dependsOn(name, digest)
		if d.Locks == nil {
			d.Locks = map[string]string{}
		}
		d.Locks[path.Join(d.folder, name)] = fmt.Sprintf("%x", digest[:8])
		d.addDownloads(content)
	}
	return content
}

func (d *detector) readUpTo(name string, limit int64) []byte {
	if !d.has(name) {
		return nil
	}
	name = path.Join(d.folder, name)
	file, err := d.root.Open(name)
	if err != nil {
		return nil
	}
	defer file.Close()
	content, _ := io.ReadAll(io.LimitReader(file, min(limit, maxRead-d.bytesRead))) // what could be read is enough
	d.bytesRead += int64(len(content))
	d.Files = addNew(d.Files, name)
	return bytes.TrimPrefix(content, []byte("\ufeff"))
}

// dependsOn adds to what the offer's digest of dependencies is made from.
func (d *detector) dependsOn(lists ...any) {
	if d.dependencies == nil {
		d.dependencies = sha256.New()
	}
	fmt.Fprintln(d.dependencies, d.folder, lists)
}

// toolchain asks for a version. A cage has one of each toolchain, so the newest that is asked for wins.
func (d *detector) toolchain(name, version string) {
	if !validVersion().MatchString(version) {
		return
	}
	if known := d.versionOf(name); known == "" {
		d.Toolchains = append(d.Toolchains, name+"@"+version)
	} else if isOlder(name, known, version) {
		d.Toolchains[slices.Index(d.Toolchains, name+"@"+known)] = name + "@" + version
	}
}

// versionOf returns the version of a toolchain that has been asked for so far, or "".
func (d *detector) versionOf(name string) string {
	for _, wanted := range d.Toolchains {
		if version, found := strings.CutPrefix(wanted, name+"@"); found {
			return version
		}
	}
	return ""
}

// isOlder compares versions of a toolchain. For all but Go, a part that is left out or is a word
// stands for the newest, so 22 is not older than 22.13.
func isOlder(name, a, b string) bool {
	if name == "go" {
		return goversion.Compare("go"+a, "go"+b) < 0
	}
	numbers := func(version string) []int {
		const newest = 1 << 30
		parts := []int{newest, newest, newest}
		_, _ = fmt.Sscanf(version, "%d.%d.%d", &parts[0], &parts[1], &parts[2]) // it fills as many as there are
		return parts
	}
	return slices.Compare(numbers(a), numbers(b)) < 0
}

func (d *detector) needs(registry string, steps ...string) {
	d.Registries = addNew(d.Registries, registry)
	d.steps = append(d.steps, steps...)
}

func addNew(list []string, items ...string) []string {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

// match returns the pattern's first group, or "".
func match(pattern string, text []byte) string {
	if found := regexp.MustCompile(pattern).FindSubmatch(text); found != nil {
		return string(found[1])
	}
	return ""
}
