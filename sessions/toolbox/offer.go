package toolbox

import (
	"path/filepath"
	"slices"

	"atelier/sessions/config"
	"atelier/sessions/control"
)

// answers is kept on the host, so that a first start adds no file to the project.
type answers struct {
	// Seen is the last offer that was answered, and Taken the last that was accepted.
	Seen  control.Offer `json:"seen"`
	Taken control.Offer `json:"taken"`
}

func answersOf(project config.Project) config.Record[answers] {
	return config.Record[answers](filepath.Join(project.State, "offer.json"))
}

// IsConfigured reports whether a project's own file sets an image, toolchains or a set-up, so that nothing is offered.
func IsConfigured(project config.Shared) bool {
	return project.Image != "" || project.Setup != "" || len(project.Toolchains) > 0
}

// sameTerms reports whether two offers would allow and run the same.
func sameTerms(a, b control.Offer) bool {
	sameDownloads := slices.EqualFunc(a.Downloads, b.Downloads, func(a, b control.Download) bool { return slices.Equal(a.Rules, b.Rules) })
	sameTools := slices.Equal(a.Toolchains, b.Toolchains) && slices.Equal(a.Packages, b.Packages)
	return sameDownloads && sameTools && slices.Equal(a.Registries, b.Registries) && a.Setup == b.Setup && a.Image == b.Image && slices.Equal(a.Env, b.Env)
}

// OfferFor returns all that a project's files call for, its devcontainer.json among them.
func OfferFor(project config.Project) control.Offer {
	offer := Detect(project.Root)
	settings, _ := project.Load()             // a session's start reports a file that cannot be read
	added, _ := AddedPackages(project).Read() // as above
	settings.Packages = slices.Concat(settings.Packages, added)
	addDevcontainer(&offer, project, settings.Settings)
	return offer
}

// PendingOffer returns what the project's files call for, unless that has been answered.
func PendingOffer(project config.Project) (*control.Offer, error) {
	loaded, err := project.Load()
	if err != nil || IsConfigured(loaded.Project) {
		return nil, err
	}
	offer := OfferFor(project)
	known, err := answersOf(project).Read()
	if err != nil || offer.IsEmpty() {
		return nil, err
	}
	// Whoever has turned the install down is not asked at each change of a lock file.
	offer.Again = sameTerms(offer, known.Taken) && offer.Dependencies != known.Taken.Dependencies
	if sameTerms(offer, known.Seen) && (!offer.Again || offer.Dependencies == known.Seen.Dependencies) {
		return nil, nil
	}
	if offer.Again {
		offer.Changed = offer.LocksChangedSince(known.Taken)
	}
	return &offer, nil
}

// Answer records an answer. A no leaves an earlier yes in force.
func Answer(project config.Project, answer control.OfferAnswer) error {
	return answersOf(project).Update(func(known *answers) error {
		known.Seen = answer.Offer
		if answer.Accepted {
			known.Taken = answer.Offer
		}
		return nil
	})
}

// Withdraw forgets the offer that was accepted.
func Withdraw(project config.Project) error {
	return answersOf(project).Write(answers{Seen: OfferFor(project)})
}

// AddAccepted adds the offer that the user took to their settings. It returns the offer, for the parts that are no setting.
func AddAccepted(project config.Project, settings *config.Config) (control.Offer, error) {
	known, err := answersOf(project).Read()
	if err != nil || IsConfigured(settings.Project) {
		return control.Offer{}, err
	}
	taken := known.Taken
	if settings.Image != "" {
		taken.Image = ""
		taken.Packages = nil // they add to the standard toolbox, which the user's image replaces
	} else {
		// It is the project that names it, so it has the limits of a project's file.
		settings.Image, settings.Project.Image = taken.Image, taken.Image
	}
	settings.Toolchains = slices.Concat(settings.Toolchains, taken.Toolchains)
	settings.Packages = slices.Concat(settings.Packages, taken.Packages)
	settings.Registries = slices.Concat(settings.Registries, taken.Registries)
	if own := settings.Setup; own != "" && taken.Setup != "" {
		settings.Setup = "(\n" + own + "\n) && " + taken.Setup
	} else {
		settings.Setup += taken.Setup
	}
	return taken, nil
}
