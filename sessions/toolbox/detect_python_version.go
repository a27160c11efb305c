package toolbox

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"atelier/sessions/lazy"
)

// pythonRange is the versions that a file allows, as PEP 440 or Poetry writes them.
type pythonRange struct{ file, text string }

var (
	// pythonSeries are tried in turn: the standard toolbox's, then older ones, then newer.
	pythonSeries = strings.Fields(standardPython + " 3.12 3.11 3.10 3.9 3.8 3.7 3.14 3.15")
	pythonClause = lazy.Regexp(`([<>=!~^]*)\s*(\d{1,3}(?:\.\d{1,3}){0,2})(\.\*)?(?:[a-z]+\d*)?`)
)

func (d *detector) wantsPython(file, text string) {
	const maxRange = 200
	if text != "" && len(text) <= maxRange {
		d.pythons = append(d.pythons, pythonRange{path.Join(d.folder, file), text})
	}
}

func (d *detector) wantsPythonOfPipenv() {
	for _, file := range []string{"Pipfile", "Pipfile.lock"} {
		// A lock file has it at its top. A package's marker has == or <.
		if version := match(`python(?:_full)?_version"?\s*[=:]\s*["'](3[\d.]*)["']`, d.read(file)); version != "" {
			d.wantsPython(file, version)
			return
		}
	}
}

// choosePython asks for a version that suits every folder, unless a .python-version has named one.
func (d *detector) choosePython() {
	chosen := d.versionOf("python")
	if chosen == "" {
		candidates := slices.Clone(pythonSeries)
		for _, wanted := range d.pythons {
			if exact := match(`^[=\s]*(3\.\d+\.\d+)\s*$`, []byte(wanted.text)); exact != "" {
				candidates = append(candidates, exact)
			}
		}
		chosen = slices.MinFunc(candidates, func(a, b string) int { return len(d.refusing(a)) - len(d.refusing(b)) })
		d.toolchain("python", chosen)
	}
	for _, wanted := range d.refusing(chosen) {
		d.notCovered("the Python in "+wanted.file, "a cage has one version, here "+chosen+"; name another under toolchains in atelier.toml")
	}
}

func (d *detector) refusing(version string) []pythonRange {
	return slices.DeleteFunc(slices.Clone(d.pythons), func(r pythonRange) bool { return r.allows(version) })
}

// allows takes a series such as 3.12 for its newest release.
func (r pythonRange) allows(version string) bool {
	const newest = 999
	have := append(numbersOf(version), newest, newest)[:3]
	return slices.ContainsFunc(strings.Split(strings.ReplaceAll(r.text, "||", "|"), "|"), func(alternative string) bool {
		return !slices.ContainsFunc(pythonClause().FindAllStringSubmatch(alternative, -1), func(clause []string) bool {
			return !satisfies(have, clause[1], numbersOf(clause[2]))
		})
	})
}

func satisfies(have []int, operator string, named []int) bool {
	order := slices.Compare(have, append(slices.Clone(named), 0, 0)[:3])
	shares := func(parts int) bool { return slices.Equal(have[:parts], named[:parts]) }
	switch operator {
	case ">=":
		return order >= 0
	case ">":
		return order > 0
	case "<=":
		return order <= 0
	case "<":
		return order < 0
	case "!=":
		return !shares(len(named))
	case "^":
		return order >= 0 && shares(1)
	case "~":
		return order >= 0 && shares(min(len(named), 2))
	case "~=":
		return order >= 0 && shares(len(named)-1)
	}
	return shares(len(named))
}

func numbersOf(version string) (numbers []int) {
	for part := range strings.SplitSeq(version, ".") {
		number, _ := strconv.Atoi(part) // patterns have let only digits through
		numbers = append(numbers, number)
	}
	return numbers
}
