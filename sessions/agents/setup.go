package agents

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"atelier/assets/presets"
	"atelier/guest/spec"
	"atelier/sessions/config"
	"atelier/sessions/lazy"
	"atelier/sessions/workspace/guard"
)

// The limits on what is copied. What lies past them is left out, and the journal says so.
const (
	MaxFiles    = 10_000
	MaxFileSize = 32 << 20
	MaxSetUp    = 256 << 20
	maxDepth    = 16
	maxNotices  = 20
)

// Copy is one file for the cage: in its home, or with an absolute Path in its /etc.
type Copy struct {
	Path                     string
	Content                  []byte
	Executable, Merge, Reset bool
}

// SetUp is the user's own set-up as a cage may have it.
type SetUp struct {
	Files []Copy
	// LeftOut says what was left out or changed, a file to a line.
	LeftOut []string
	Servers Servers
}

// Notes is as much of LeftOut as a start shows.
func (s SetUp) Notes() []string {
	more := len(s.LeftOut) - maxNotices
	if more <= 0 {
		return s.LeftOut
	}
	rest := fmt.Sprintf("%d more files of your set-up were left out or changed; the journal's left-out events name them", more)
	return append(slices.Clone(s.LeftOut[:maxNotices]), rest)
}

type gatherer struct {
	*Preset
	host   config.Host
	access *Access
	// fresh is a scrubber that has taken nothing out yet.
	fresh         scrubber
	files         map[string]Copy
	leftOut       map[string]string
	visits, bytes int
	servers       Servers
	// plugin is the one that is being copied, if any.
	plugin *plugin
	// declared has every MCP server that was seen, of which servers gets those in effect.
	declared map[serverID]declaredServer
	// trees are the working trees of linked plugins, and ignored what git ignores in them. Both are real paths.
	trees   []string
	ignored map[string]bool
}

var (
	// rebuilt matches the folders and files that tools generate, which are not copied.
	rebuilt           = lazy.Regexp(`(^|/)(\.git|node_modules|__pycache__|\.venv|\.DS_Store)$`)
	namedAsCredential = lazy.Regexp(`(?i)(^|/)\.?([\w-]*[-_])?(credentials?|creds|secrets?|tokens?|auth)(\.(json|ya?ml|toml|txt))?$`)
	keyFolder         = lazy.Regexp(`(?i)(^|/)\.(ssh|aws|gnupg)$`)
	// restrains matches the files that restrict an agent. Such a file is named for what it guards.
	restrains = lazy.Regexp(`/(policies|rules|hooks)/`)

	errCredential = errors.New("it looks like a credential")
)

// Gather reads the user's set-up from the host's home. placeholders has the session's bound secrets, by name.
func (a *Access) Gather(host config.Host, placeholders map[string]string) (SetUp, error) {
	g := &gatherer{Preset: a.preset, host: host, access: a, files: map[string]Copy{}, leftOut: map[string]string{}}
	g.declared, g.ignored = map[serverID]declaredServer{}, map[string]bool{}
	g.fresh = scrubber{home: host.Home(), known: a.Secrets(), placeholders: placeholders}
	for _, pattern := range append(slices.Clone(g.Copied), g.Instructions) {
		folder := path.Dir(pattern)
		entries, _ := os.ReadDir(g.onHost(host, folder)) // most users have few of these
		for _, entry := range entries {
			if matched, _ := path.Match(path.Base(pattern), entry.Name()); matched {
				g.add(path.Join(folder, entry.Name()), 0)
			}
		}
	}
	for _, file := range g.Files {
		own, err := g.readSettings(file.Path)
		g.note(file.Path, err)
		content, err := g.settings(file, own)
		if err != nil {
			return SetUp{}, fmt.Errorf("the preset of %s: %s: %w", g.Name, file.Path, err)
		}
		delete(g.files, file.Path)
		if content != nil {
			g.files[file.Path] = Copy{Path: file.Path, Content: content, Merge: file.Merge, Reset: file.Reset}
		}
	}
	// Plugins come last, so that a large one cannot push the user's own files past the limits.
	g.addPlugins()
	g.addEffectiveServers()
	if name := g.Instructions; name != "" {
		g.files[name] = Copy{Path: name, Content: bytes.TrimLeft(slices.Concat(g.files[name].Content, []byte("\n\n"+presets.Notice)), "\n")}
	}
	byPath := func(a, b Copy) int { return strings.Compare(a.Path, b.Path) }
	return SetUp{slices.SortedFunc(maps.Values(g.files), byPath), slices.Concat(a.leftOut, g.notices()), g.servers}, nil
}

// onHost returns where the user keeps what the cage has at name, or "" if the cage's is never taken from the host.
func (p *Preset) onHost(host config.Host, name string) string {
	home := host.Home()
	if !filepath.IsAbs(home) || path.IsAbs(name) || slices.ContainsFunc(p.State, func(state string) bool { return spec.Within(name, state) }) {
		return ""
	}
	for variable, folder := range p.MovedBy {
		moved := host.Getenv(variable)
		switch {
		case !filepath.IsAbs(moved):
		case spec.Within(name, folder):
			return filepath.Join(moved, name[len(folder):])
		case name == folder+".json" || folder == ".":
			return filepath.Join(moved, name)
		}
	}
	return filepath.Join(home, name)
}

// source is onHost, also for the files of a plugin, which may lie elsewhere on the host.
func (g *gatherer) source(name string) string {
	if inside, found := g.plugin.holds(name); found {
		return filepath.Join(g.plugin.source, inside)
	}
	return g.onHost(g.host, name)
}

func (g *gatherer) note(name string, err error) {
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		g.leftOut[name] = fmt.Sprintf("~/%s stays on the host: %v", name, err)
	}
}

// notices puts the settings first, which matter more than a file deep in a skill.
func (g *gatherer) notices() (notices []string) {
	shallowFirst := func(a, b string) int {
		return cmp.Or(strings.Count(a, "/")-strings.Count(b, "/"), strings.Compare(a, b))
	}
	for _, name := range slices.SortedFunc(maps.Keys(g.leftOut), shallowFirst) {
		notices = append(notices, g.leftOut[name])
	}
	return notices
}

// settings writes a file afresh, since a comment may hold a key that was once in use. Of one that
// does not parse, only the preset's part is written.
func (g *gatherer) settings(file File, content []byte) ([]byte, error) {
	own, err := decodeSettings(file.Path, content)
	if err != nil {
		g.note(file.Path, fmt.Errorf("%w, so its secrets cannot be taken out", err))
	}
	scrub := g.fresh
	scrub.leftOut = file.pick(own, g.host.ProjectRoot())
	g.access.redirect(file.Path, own)
	declares := g.declaresServers(file.Path)
	if declares {
		own = g.prepareServers(file.Path, own)
	}
	servers := serversOfProject(own)
	var names []string
	eachServer(own, func(name string, _ map[string]any) { names = append(names, name) })
	// Before the preset's part is added, whose placeholders are made to look like tokens.
	own = scrub.value(own, "", false)
	scrub.leftOut = append(scrub.leftOut, dropOutranked(own, servers)...)
	switch {
	case declares && g.plugin != nil:
		g.declare(g.plugin.name, own, names, g.mayWiden(file.Path))
	case declares:
		g.declare("", own, names, g.mayWiden(file.Path))
	}
	content, replaced, err := file.render(own, g.access.TemplateData())
	var parts []string
	report := func(what string, places []string) {
		if len(places) > 0 {
			parts = append(parts, what+" "+strings.Join(places, ", "))
		}
	}
	report("left out", slices.Concat(scrub.leftOut, scrub.hostOnly))
	report("took a secret out of", slices.Compact(scrub.changed))
	report("replaced", replaced)
	if slices.ContainsFunc(scrub.leftOut, func(place string) bool { return strings.Contains(place, "(for a secret in ") }) {
		parts = append(parts, "to keep such a server, write ${NAME} for its secret, and start with --secret NAME@HOST")
	}
	if len(parts) > 0 {
		g.leftOut[file.Path] = fmt.Sprintf("~/%s: %.2000s", file.Path, strings.Join(parts, "; "))
	}
	return content, err
}

// readSettings returns a settings file as it is. A key inside it does not make it a credential, since settings takes that out.
func (g *gatherer) readSettings(name string) ([]byte, error) {
	source, content, err := g.read(name)
	if err != nil {
		return nil, err
	}
	if guard.LooksSecret(source, nil) {
		return nil, errCredential
	}
	return content, nil
}

// scrubbedText returns prose or a script with its secrets taken out.
func (g *gatherer) scrubbedText(name string) ([]byte, error) {
	source, content, err := g.read(name)
	if err != nil {
		return nil, err
	}
	original := string(content)
	scrubbed := g.fresh.sure(original)
	// Notes that had a token in them are copied without it. A file with a private key is left out whole.
	start := scrubbed[:min(len(scrubbed), guard.SniffSize)]
	if originalStart := original[:min(len(original), guard.SniffSize)]; strings.Contains(originalStart, "PRIVATE KEY") {
		start = originalStart
	}
	if guard.LooksSecret(source, []byte(start)) {
		return nil, errCredential
	}
	if scrubbed != original {
		g.leftOut[name] = fmt.Sprintf("~/%s: took a secret out, and wrote %s", name, removed)
	}
	if !utf8.ValidString(scrubbed) {
		return []byte(scrubbed), nil
	}
	return []byte(g.fresh.moveHome(scrubbed)), nil
}

// scrubbed returns a file as the cage may have it.
func (g *gatherer) scrubbed(name string) ([]byte, error) {
	if _, parsed := formats[path.Ext(name)]; !parsed || g.plugin != nil && ofPackage().MatchString(name) {
		return g.scrubbedText(name)
	}
	content, err := g.readSettings(name)
	if err != nil {
		return nil, err
	}
	return g.settings(File{Path: name}, content)
}

// add adds a file or a folder. It follows links, since many keep their set-up in a repository of its own.
func (g *gatherer) add(name string, depth int) {
	info, err := os.Stat(g.source(name))
	if err != nil || g.skips(name) || g.ignores(name) {
		return
	}
	isCode := g.plugin != nil && info.IsDir() // a program often has a folder called auth
	if keyFolder().MatchString(name) || namedAsCredential().MatchString(name) && !restrains().MatchString(name) && !isCode {
		g.note(name, errCredential)
		return
	}
	g.visits++
	if g.visits > MaxFiles || depth > maxDepth {
		g.note(name, fmt.Errorf("the set-up has more than %d files, or folders more than %d deep", MaxFiles, maxDepth))
		return
	}
	if info.IsDir() {
		entries, err := os.ReadDir(g.source(name))
		g.note(name, err)
		for _, entry := range entries {
			if child := path.Join(name, entry.Name()); depth == 0 || g.staysWithin(entry, child) {
				g.add(child, depth+1)
			}
		}
		return
	}
	content, err := g.scrubbed(name)
	g.note(name, err)
	if err == nil && (content != nil || info.Size() == 0) {
		g.files[name] = Copy{Path: name, Content: content, Executable: info.Mode()&0o100 != 0}
	}
}

// skips reports whether a file or a folder is passed over with no notice. Nothing would install a
// plugin's node_modules in the cage, so those are copied.
func (g *gatherer) skips(name string) bool {
	if g.plugin != nil {
		return besidePlugin().MatchString(name) || rebuilt().MatchString(name) && path.Base(name) != "node_modules"
	}
	return rebuilt().MatchString(name)
}

// staysWithin reports whether an entry is no link, or a link within its own folder. Somebody else
// may have written a skill, and a link in it must not copy another file of the user's.
func (g *gatherer) staysWithin(entry fs.DirEntry, name string) bool {
	if entry.Type()&fs.ModeSymlink == 0 {
		return true
	}
	if !leadsWithin(g.source(name), g.source(path.Dir(name))) {
		g.note(name, errors.New("it is a link out of its folder"))
		return false
	}
	return true
}

func leadsWithin(link, folder string) bool {
	target, err := filepath.EvalSymlinks(link)
	if err != nil {
		return false
	}
	folder, err = filepath.EvalSymlinks(folder)
	if err != nil {
		return false
	}
	relative, err := filepath.Rel(folder, target)
	return err == nil && filepath.IsLocal(relative) && relative != "."
}

// read returns a file's content, and its path on the host with links resolved.
func (g *gatherer) read(name string) (source string, content []byte, err error) {
	source = g.source(name)
	if source == "" {
		return "", nil, fs.ErrNotExist
	}
	source, err = filepath.EvalSymlinks(source)
	if err != nil {
		return "", nil, err
	}
	info, err := os.Stat(source)
	if err != nil {
		return "", nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > MaxFileSize || g.bytes+int(info.Size()) > MaxSetUp {
		return "", nil, fmt.Errorf("only ordinary files are copied, of up to %d MiB each and %d MiB in all", MaxFileSize>>20, MaxSetUp>>20)
	}
	content, err = os.ReadFile(source)
	if err != nil {
		return "", nil, err
	}
	g.bytes += len(content)
	source = filepath.ToSlash(source)
	if isCredential(name, source, content) {
		return "", nil, errCredential
	}
	return source, content, nil
}

// isCredential judges a file by the name of its source. One that restrains the agent is taken for
// a credential only if it is a bare word, or a link to a file of another name.
func isCredential(name, source string, content []byte) bool {
	if !namedAsCredential().MatchString(source) {
		return false
	}
	_, parsed := formats[path.Ext(name)]
	bareWord := !parsed && !bytes.ContainsAny(bytes.TrimSpace(content), " \t\n")
	return !restrains().MatchString(name) || bareWord || path.Base(name) != path.Base(source)
}
