package explain

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"atelier/guest/spec"
	"atelier/sessions/control"
	"atelier/sessions/event"
)

const grantLabel = "Or allow"

func (x *explanation) offerGrant() {
	effect := "Running sessions get it at once."
	if x.Grant.Key == "registries" {
		effect = "The session must restart to get it."
	}
	x.add(grantLabel, "In atelier.toml: "+x.Grant.Line, effect)
}

// WithoutGrant is an explanation for someone who cannot change the project's settings.
func WithoutGrant(why control.Explanation) control.Explanation {
	why.Grant = nil
	why.Paragraphs = slices.DeleteFunc(slices.Clone(why.Paragraphs), func(p control.Paragraph) bool { return p.Label == grantLabel })
	return why
}

// grantFor returns the narrowest setting of the given key that would have allowed e, if a safe one exists.
func grantFor(key string, e event.Event) *control.Grant {
	limit, _ := strconv.ParseUint(strings.TrimPrefix(e.Args, "limit="), 10, 48)
	switch {
	case key == "memory" && limit > 0:
		value := fmt.Sprintf("%dM", 2*max(limit>>20, 1))
		return &control.Grant{Key: "limits.memory", Value: value, Line: fmt.Sprintf("limits.memory = %q", value)}
	case key == "processes" && limit > 0:
		value := fmt.Sprint(2 * limit)
		return &control.Grant{Key: "limits.processes", Value: value, Line: "limits.processes = " + value}
	case key == "writable" && !e.OnlyReads():
		folder := path.Dir(e.Target)
		if strings.HasPrefix(e.Call, "mkdir") {
			folder = e.Target
		}
		// The toolbox is read-only, so only a folder that it has can be mounted on.
		if rest, inLocal := strings.CutPrefix(folder, "/usr/local/"); inLocal {
			top, _, _ := strings.Cut(rest, "/")
			folder = "/usr/local/" + top
		}
		// The path is the guest's choice, and ends up in the user's file.
		if line := fmt.Sprintf("writable = [%q]", folder); spec.CheckWritable(folder) == nil && !strings.Contains(line, `\`) {
			return &control.Grant{Key: "writable", Value: folder, Line: line}
		}
	}
	return nil
}
