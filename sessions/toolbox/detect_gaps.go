package toolbox

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"atelier/sessions/control"
)

// useAnImage is the way to a version that no toolchain or package gives.
const useAnImage = "name an image that has it in atelier.toml"

// notCovered notes what the tests need and the offer does not give. All that has one reason shares a row.
func (d *detector) notCovered(what, why string) {
	const maxNamed, more = 10, " and more"
	at := slices.IndexFunc(d.NotCovered, func(o control.Omission) bool { return o.Why == why })
	if at < 0 {
		d.NotCovered = append(d.NotCovered, control.Omission{What: what, Why: why})
		return
	}
	row := &d.NotCovered[at]
	switch named := strings.Split(row.What, ", "); {
	case slices.Contains(named, what) || strings.HasSuffix(row.What, more):
	case len(named) >= maxNamed:
		row.What += more
	default:
		row.What += ", " + what
	}
}

// in says which file of the folder asks for something.
func (d *detector) in(what, file string) string { return what + " in " + path.Join(d.folder, file) }

func isPlain(folder string) bool {
	return !slices.ContainsFunc(strings.Split(folder, "/"), func(name string) bool { return !plainFolder().MatchString(name) })
}

// leaveOut names a folder that is not installed in, unless it needs nothing of its own.
func (d *detector) leaveOut(folder, why string) {
	trial := &detector{root: d.root, projects: d.projects, bytesRead: d.bytesRead, tomlRead: d.tomlRead}
	trial.readFolder(folder)
	d.projects, d.bytesRead, d.tomlRead = trial.projects, trial.bytesRead, trial.tomlRead
	if len(trial.Registries) == 0 {
		return
	}
	if folder += "/"; !isPlain(path.Clean(folder)) {
		folder = fmt.Sprintf("%.80q", folder)
	}
	d.notCovered(folder, why)
}
