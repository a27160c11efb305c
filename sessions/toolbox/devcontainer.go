package toolbox

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/egress/rule"
	"atelier/sessions/escape"
	"atelier/sessions/lazy"
)

// maxListed bounds the ports, and the names in one row of what is not taken.
const maxListed = 20

// neverTaken lists the properties that ask for what a cage does not give. The others that are not read concern only an editor.
var neverTaken = []struct{ properties, why string }{
	{"build dockerFile", "no Dockerfile is built"},
	{"dockerComposeFile", "Compose is not run"},
	{"initializeCommand", "nothing runs on this computer"},
	{"mounts workspaceMount", "a project cannot mount your folders"},
	{"privileged capAdd securityOpt runArgs", "a cage gets no privileges or options of Docker's"},
	{"containerUser remoteUser", "a cage has one user, who is not root"},
	{"postStartCommand postAttachCommand", "only the set-up commands run"},
	{"secrets", "only you can bind a secret"},
}

// devcontainer adds a file that a stranger wrote to an offer. The user sees every word that is taken from it.
type devcontainer struct {
	*control.Offer
	project    config.Project
	properties map[string]any
}

// addDevcontainer adds a project's devcontainer.json, if it has one, to what its other files call for.
func addDevcontainer(offer *control.Offer, project config.Project, settings config.Settings) {
	file, err := findDevcontainer(project.Root)
	if file == "" {
		return
	}
	d := devcontainer{Offer: offer, project: project}
	d.Files = slices.Insert(d.Files, 0, file)
	if err == nil {
		d.properties, err = readDevcontainer(project.Root, file)
	}
	if err != nil {
		d.omit(err.Error(), file)
		return
	}
	d.addAll(settings)
}

func (d devcontainer) addAll(settings config.Settings) {
	d.addImage(settings)
	d.addVariables()
	d.addCommands()
	d.addPorts()
	d.omit("features are not installed", d.features()...)
	for _, group := range neverTaken {
		for property := range strings.FieldsSeq(group.properties) {
			if asksFor(d.get(property)) {
				d.omit(group.why, property)
			}
		}
	}
}

func (d devcontainer) get(property string) any { return d.properties[strings.ToLower(property)] }

// omit names what is not taken, in one row for each reason.
func (d devcontainer) omit(why string, names ...string) {
	for _, what := range names {
		what = escape.Clip(what, 80)
		at := slices.IndexFunc(d.NotTaken, func(o control.Omission) bool { return o.Why == why })
		if at < 0 {
			d.NotTaken = append(d.NotTaken, control.Omission{What: what, Why: why})
		} else if row := &d.NotTaken[at]; strings.Count(row.What, ", ") < maxListed-1 {
			row.What += ", " + what
		} else if !strings.HasSuffix(row.What, " and more") {
			row.What += " and more"
		}
	}
}

// features returns their short names: node for HOST/devcontainers/features/node:1.
func (d devcontainer) features() (names []string) {
	features, _ := d.get("features").(map[string]any)
	for _, id := range slices.Sorted(maps.Keys(features)) {
		short, _, _ := strings.Cut(strings.ReplaceAll(path.Base(id), "@", ":"), ":")
		names = append(names, "feature "+short)
	}
	return names
}

func (d devcontainer) addImage(settings config.Settings) {
	if !asksFor(d.get("image")) {
		return
	}
	written, _ := d.get("image").(string)
	reference, err := d.substitute(strings.TrimSpace(written))
	if err == nil {
		err = d.checkImage(reference)
	}
	switch {
	case err != nil:
		d.omit(err.Error(), "image "+written)
	case settings.Image != "" || len(settings.Packages) > 0:
		d.omit("you have set an image, or added packages", "image "+reference)
	default:
		d.Image = reference
		d.leaveToImage()
	}
}

// checkImage takes only a registry's image, as the specification does, and no registry that atelier.toml may not name.
func (d devcontainer) checkImage(reference string) error {
	_, err := name.ParseReference(reference)
	if err != nil || archiveName().MatchString(reference) || filepath.IsAbs(reference) {
		return errors.New("it is not the name of an image in a registry")
	}
	asProject := config.Config{Project: config.Shared{Image: reference}}
	asProject.Image = reference
	if _, err := locate(d.project, asProject); err != nil {
		return errors.New("a project may not name a registry by its address or port")
	}
	return nil
}

// leaveToImage drops the languages and packages that the other files call for, since the image was
// chosen to have them. A language that a feature would have added comes as a toolchain.
func (d devcontainer) leaveToImage() {
	features := d.features()
	byFeature := func(language string) bool { return slices.Contains(features, "feature "+language) }
	d.Packages = nil
	d.Toolchains = slices.DeleteFunc(d.Toolchains, func(wanted string) bool {
		return slices.Contains([]string{"go", "node", "python"}, nameOf(wanted)) && !byFeature(nameOf(wanted))
	})
	for _, standard := range []string{"node@" + standardNode, "python@" + standardPython} {
		if byFeature(nameOf(standard)) && !slices.ContainsFunc(d.Toolchains, func(wanted string) bool { return nameOf(wanted) == nameOf(standard) }) {
			d.Toolchains = slices.Insert(d.Toolchains, 0, standard)
		}
	}
}

const forOtherImage = "written for an image that is not used"

// lacksImage reports whether the file expects an image that the cage will not have.
func (d devcontainer) lacksImage() bool {
	return d.Image == "" && slices.ContainsFunc([]string{"image", "build", "dockerFile", "dockerComposeFile"}, func(property string) bool { return asksFor(d.get(property)) })
}

// inImageOnly matches a value such as that of JAVA_HOME, which names a place among an image's programs.
var inImageOnly = lazy.Regexp(`^/(usr|opt|etc|var|root|bin)/[^$]*$`)

// addVariables takes containerEnv, and then remoteEnv, which may refer to it.
func (d devcontainer) addVariables() {
	for _, property := range []string{"containerEnv", "remoteEnv"} {
		variables, isObject := d.get(property).(map[string]any)
		if !isObject && asksFor(d.get(property)) {
			d.omit("it has to be an object", property)
		}
		for _, variable := range slices.Sorted(maps.Keys(variables)) {
			if why := d.addVariable(variable, variables[variable]); why != "" {
				d.omit(why, variable)
			}
		}
	}
}

func (d devcontainer) addVariable(variable string, written any) (whyNot string) {
	switch written.(type) {
	case nil:
		d.Env = slices.DeleteFunc(d.Env, func(pair string) bool { return strings.HasPrefix(pair, variable+"=") })
		return ""
	case map[string]any, []any:
		return "a variable's value has to be text"
	}
	value, err := d.substitute(fmt.Sprint(written))
	switch {
	case err != nil:
		return err.Error()
	case slices.Contains(ownVariables, variable):
		return "a cage has its own"
	case d.lacksImage() && inImageOnly().MatchString(value):
		return forOtherImage
	case config.CheckVariable(variable, value) != nil || len(d.Env) >= config.MaxVariables:
		return fmt.Sprintf("the limits are %d variables of %d KiB, named with letters, digits and _", config.MaxVariables, config.MaxValue>>10)
	}
	d.Env = append(d.Env, variable+"="+value)
	return ""
}

func (d devcontainer) addPorts() {
	for _, written := range slices.Concat(listOf(d.get("forwardPorts")), listOf(d.get("appPort"))) {
		text := strings.TrimSuffix(fmt.Sprint(written), ".0")
		// Before a colon stands the host's side, or the name of another container.
		before, number := "", text
		if colon := strings.LastIndex(text, ":"); colon >= 0 {
			before, number = text[:colon], text[colon+1:]
		}
		port, err := rule.ParsePort(strings.TrimSuffix(number, "/tcp"))
		if err != nil || before != "localhost" && strings.Trim(cmp.Or(before, "0"), "0123456789.:") != "" {
			d.omit("it is not a port of the cage", "port "+text)
		} else if len(d.Ports) < maxListed {
			d.Ports = addNew(d.Ports, fmt.Sprint(port))
		}
	}
}
