package workspace

import (
	"cmp"
	"context"
	"io"
	"os"
	"path"
	"strings"

	"atelier/sessions/workspace/guard"
)

// Reason says why a path was left out.
type Reason string

// The reasons.
const (
	Ignored  Reason = "ignored by git"
	Secret   Reason = "looks secret"
	Filtered Reason = "your git filters it"
)

// inclusion is how far the user's includes reach a path.
type inclusion int

const (
	notIncluded inclusion = iota
	// onTheWay is a folder that holds something included.
	onTheWay
	// withFolder is anything in an included folder. Secrets there still stay out.
	withFolder
	byName
)

func (p *Project) inclusion(name string) (best inclusion) {
	if len(p.options.Include)+len(p.state.Included) == 0 {
		return notIncluded
	}
	parts := strings.Split(name, "/")
	for _, pattern := range p.options.Include {
		pattern = path.Clean("/" + strings.ReplaceAll(strings.TrimSpace(pattern), `\`, "/"))
		best = max(best, reach(strings.Split(strings.TrimSuffix(pattern[1:], "/**"), "/"), parts))
	}
	for _, included := range p.state.Included {
		switch {
		case name == included:
			return byName
		case under(name, included):
			best = max(best, withFolder)
		case under(included, name):
			best = max(best, onTheWay)
		}
	}
	return best
}

func reach(pattern, parts []string) inclusion {
	switch {
	case len(pattern) == 0 && len(parts) == 0:
		return byName
	case len(pattern) == 0:
		return withFolder
	case pattern[0] == "**" && len(parts) == 0:
		return notIncluded // or every ignored folder would be searched
	case len(parts) == 0:
		return onTheWay
	case pattern[0] == "**":
		return max(reach(pattern[1:], parts), reach(pattern, parts[1:]))
	}
	if matched, _ := path.Match(pattern[0], parts[0]); !matched && pattern[0] != parts[0] {
		return notIncluded
	}
	return reach(pattern[1:], parts[1:])
}

// leftOut reports whether a path is kept from the workspaces, for a reason found earlier.
func (p *Project) leftOut(name string) bool {
	if !covered(p.state.LeftOut, name) || p.index.has(name) {
		return false
	}
	included := p.inclusion(name)
	return included < withFolder || included == withFolder && cmp.Or(p.state.LeftOut[name], Ignored) != Ignored
}

// admit returns those of the found paths that go in, and records why the others do not.
func (p *Project) admit(ctx context.Context, found []foundPath) (admitted []foundPath, err error) {
	var doubtful []foundPath
	var names []string
	for _, f := range found {
		included := p.inclusion(f.name)
		switch {
		case f.name == "", p.index.has(f.name), included == byName:
			admitted = append(admitted, f)
		case p.leftOut(f.name) && (included != onTheWay || !f.Mode.IsDir()):
		case f.stamp == p.hostAt(f.name).Stamp && p.hostAt(f.name).Stored == "":
			admitted = append(admitted, f)
		default:
			doubtful = append(doubtful, f)
			names = append(names, f.name)
		}
	}
	ignored, filtered, err := p.index.keptOut(ctx, names)
	if err != nil {
		return nil, err
	}
	reasons := make([]Reason, len(doubtful))
	_ = inParallel(len(doubtful), func(i int) error {
		if f := doubtful[i]; f.Mode.IsRegular() && guard.LooksSecret(f.name, p.sniff(f.name)) {
			reasons[i] = Secret
		} else if f.Mode.IsRegular() && (filtered[f.name] || p.hostAt(f.name).Stored != "") {
			reasons[i] = Filtered
		} else if ignored[f.name] {
			reasons[i] = Ignored
		}
		return nil
	})
	for i, f := range doubtful {
		if reasons[i] == Secret || reasons[i] == Filtered || reasons[i] == Ignored && !covered(p.state.LeftOut, f.name) {
			p.state.LeftOut[f.name] = reasons[i]
		}
		if !p.leftOut(f.name) || f.Mode.IsDir() && p.inclusion(f.name) == onTheWay {
			admitted = append(admitted, f)
		}
	}
	return admitted, nil
}

// readHead returns the start of a regular file, which may lie behind links.
func readHead(path string, limit int64) (head []byte, exists bool) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil, false
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, false
	}
	defer file.Close()
	head, _ = io.ReadAll(io.LimitReader(file, limit))
	return head, true
}

func (p *Project) sniff(name string) []byte {
	head, _ := readHead(p.hostPath(name), guard.SniffSize)
	return head
}
