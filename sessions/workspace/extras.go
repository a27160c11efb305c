package workspace

import (
	"cmp"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"atelier/guest/wire"
	"atelier/sessions/gitconfig"
	"atelier/sessions/workspace/git"
)

// The extras are what a repository in the cage needs of the project's besides objects and refs, and
// follows as that changes. Each is a file in .git, a link in .git/hooks, or a setting.
const (
	shallowFile = "shallow"
	sparseFile  = "info/sparse-checkout"
)

// extraSettings gives the value of each setting that stands for none.
var extraSettings = map[string]string{"hooksPath": ".git/hooks", "sparseCheckout": "false", "sparseCheckoutCone": "false"}

// extrasOf reads the extras of one of the project's repositories. Hooks count only if they are the project's own files.
func (p *Project) extrasOf(folder string, repo *git.Repo) map[string]string {
	extras, settings := map[string]string{}, p.index.settings[folder]
	if repo.Prefix != "" {
		return extras
	}
	inRepository := func(path string) (string, bool) {
		name, inside := p.relative(leadsTo(path, 40))
		return strings.TrimPrefix(name[min(len(name), len(folder)):], "/"), inside && name != "" && under(name, folder) && p.index.has(name)
	}
	if data, _ := os.ReadFile(filepath.Join(repo.Common, shallowFile)); len(data) > 0 {
		extras[shallowFile] = string(data)
	}
	if data, _ := os.ReadFile(filepath.Join(repo.Dir, sparseFile)); settings.On("core.sparsecheckout") {
		extras[sparseFile], extras["sparseCheckout"] = string(data)+"\n", "true"
		extras["sparseCheckoutCone"] = strconv.FormatBool(settings.On("core.sparsecheckoutcone"))
	}
	if hooks := repo.HooksPath(settings); hooks != "" {
		// Husky keeps its own scripts in an ignored folder beside the tracked hooks, and makes them anew at an install.
		if name, tracked := inRepository(hooks); tracked || path.Base(name) == "_" && p.index.has(join(folder, parent(name))) {
			extras["hooksPath"] = name
		}
		return extras
	}
	hooks, _ := repo.Hooks(settings)
	for _, hook := range hooks {
		if name, tracked := inRepository(hook); tracked {
			extras["hooks/"+filepath.Base(hook)] = "../../" + name
		}
	}
	return extras
}

// deepened reports whether history is no longer cut off at some commit where it was.
func deepened(before, now map[string]string) bool {
	return len(without(strings.Fields(before[shallowFile]), strings.Fields(now[shallowFile]))) > 0
}

func (s *space) sendExtras(repo *guestRepo, before, now map[string]string) error {
	if maps.Equal(before, now) {
		return nil
	}
	there, found, err := s.guest.readSmall(repo.dir+"/config", repo.dir+"/"+shallowFile)
	if err != nil {
		return err
	}
	var files []delivery
	config := there[0]
	for _, name := range union(maps.Keys(before), maps.Keys(now)) {
		value := now[name]
		if value == before[name] {
			continue
		}
		if none, isSetting := extraSettings[name]; isSetting {
			config = gitconfig.Append(config, "core."+name, cmp.Or(value, none))
			continue
		}
		if name == shallowFile {
			// The agent's own shallow fetches keep their limits.
			own := without(strings.Fields(string(there[1])), strings.Fields(before[name]))
			value = ""
			for _, id := range union(slices.Values(own), strings.FieldsSeq(now[name])) {
				value += id + "\n"
			}
		}
		file := repo.force(name, nil)
		if value != "" {
			file = repo.force(name, []byte(value))
		}
		if value != "" && under(name, "hooks") {
			file.request.Type = wire.Symlink
		}
		files = append(files, file)
	}
	if len(config) > len(there[0]) {
		files = append(files, deliverBytes(repo.dir+"/config", found[0].Entry, config))
	}
	refusals, err := s.guest.deliver(files...)
	return cmp.Or(err, cmp.Or(refusals...))
}
