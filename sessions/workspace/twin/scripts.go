package twin

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// Each step writes a token of its own: t and its number for the agent, u and its number for the user.
func isAgents(token string) bool { return strings.HasPrefix(token, "t") }

// edit returns a script that changes one file or folder of a tree.
func (g *game) edit(files tree, token string) string {
	places := []string{"a", "b", "c", "d", "d/x", "d/y", "e", "e/f/g"}
	place := places[g.random.IntN(len(places))]
	clearPlace := "rm -rf " + place
	for above := path.Dir(place); above != "."; above = path.Dir(above) {
		if files[above] != "" {
			clearPlace += " " + above
		}
	}
	if path.Dir(place) != "." {
		clearPlace += "; mkdir -p " + path.Dir(place)
	}
	// No two files have the same size, as git in the cage goes by size and time alone.
	create := fmt.Sprintf("%s; seq -f '%s-%%g-%x%s' 12 >%s", clearPlace, token, g.random.Uint32()|1<<31, strings.Repeat(".", 30+3*g.step), place)
	texts := slices.DeleteFunc(sortedNames(files), func(name string) bool { return files[name][0] == isLink })
	if len(texts) == 0 {
		return create
	}
	name := texts[g.random.IntN(len(texts))]
	top, _, _ := strings.Cut(name, "/")
	switch g.random.IntN(12) {
	case 0, 1:
		return create
	case 2:
		return "rm -r " + top
	case 3, 4:
		if !strings.HasPrefix(name+"/", place+"/") && !strings.HasPrefix(place, name+"/") {
			return fmt.Sprintf("%s; mv %s %s", clearPlace, name, place)
		}
		return fmt.Sprintf("mv %s m%d", top, g.step)
	case 5:
		if files[name][0] == isProgram {
			return "chmod -x " + name
		}
		return "chmod +x " + name
	case 6:
		return fmt.Sprintf("%s; ln -s %s %s", clearPlace, token, place)
	}
	return fmt.Sprintf("sed -i '%ds/$/ %s/' %s", 1+g.random.IntN(12), token, name)
}

// agentScript also reports whether the script rewrites a commit that the project has.
func (g *game) agentScript() (script string, rewrites bool) {
	twin, token := g.read(g.twin), fmt.Sprint("t", g.step)
	edit := g.edit(twin.files, token)
	switch g.random.IntN(16) {
	case 0, 1, 2, 3:
		return edit + "; git add -A; git commit -q --allow-empty -m " + token, false
	case 4:
		// A rebase by git drops what was amended into a merge, and Atelier keeps it.
		if !twin.atMerge {
			return edit + "; git add -A; git commit -q --allow-empty --amend -m " + token, twin.head == g.user.head
		}
	case 5:
		return "git commit -q --allow-empty --only -m " + token, false
	case 6, 7:
		return fmt.Sprintf("git checkout -qb s%d; seq -f '%s-%%g' 12 >%[2]s; git add %[2]s; git commit -qm %[2]s %[2]s; git checkout -q main", g.step, token), false
	case 8, 9:
		for _, word := range strings.Fields(twin.others) {
			if branch, is := strings.CutPrefix(word, "refs/heads/s"); is && g.random.IntN(2) == 0 {
				return fmt.Sprintf("git add -A; git commit -q --allow-empty -m %[1]s-1; git merge -q --no-ff -m %[1]s s%[2]s >/dev/null 2>&1 && git branch -qD s%[2]s || git reset -q --hard", token, branch), false
			}
		}
	case 10:
		return edit + "; git add -A; git stash -qm " + token + " 2>/dev/null || true", false
	case 11:
		if strings.Contains(twin.others, "stash") {
			return fmt.Sprintf("git add -A; git commit -q --allow-empty -m %s; git stash pop -q >/dev/null 2>&1 || { git add -A; git reset -q --hard; }", token), false
		}
	}
	return edit, false
}

func (g *game) userScript() string {
	token := fmt.Sprint("u", g.step)
	edit := g.edit(g.user.files, token)
	upstream := fmt.Sprintf("(cd %q; seq -f '%s-%%g' 12 >%[2]s; git add %[2]s; git commit -qm %[2]s); git add -A; git commit -q --allow-empty -m %[2]s-1; ", g.upstream, token)
	switch g.random.IntN(14) {
	case 0, 1, 2, 3:
		return edit + "; git add -A; git commit -q --allow-empty -m " + token
	case 4:
		if strings.Count(g.user.ids, "\n") > 1 {
			return edit + "; git add -A; git commit -q --allow-empty --amend -m " + token
		}
	case 5:
		return edit + "; git add -A"
	case 6:
		return upstream + fmt.Sprintf("git pull -q --no-rebase --no-edit --allow-unrelated-histories %q main >/dev/null || git merge --abort", g.upstream)
	}
	return edit
}
