package config

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"

	"atelier/sessions/egress/rule"
)

// FileName is the name of a project's own settings, at the top of its folder.
const FileName = "atelier.toml"

// Proposal is a project's file as the user has to see it before it widens anything.
// The text is untrusted: escape it for display.
type Proposal struct {
	Text   string `json:"text"`
	Digest string `json:"digest"`
}

// File is the path of the project's own settings.
func (p Project) File() string { return filepath.Join(p.Root, FileName) }

func (p Project) acceptedDigest() Record[string] {
	return Record[string](filepath.Join(p.State, "trust.json"))
}

func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

// Personal names what a rule allows that only the user may allow, and never a project's file. It is "" for most.
func Personal(allowed rule.Rule) string {
	if _, bare := allowed.Address(); bare {
		return "an address"
	}
	if allowed.Host == rule.WholeWeb {
		return "the whole web"
	}
	return ""
}

// interpret returns what counts of a project's file, and the file itself if more is asked for.
func (p Project) interpret(text string) (Shared, *Proposal, error) {
	var asked Shared
	if err := decode(p.File(), text, &asked); err != nil {
		return Shared{}, nil, err
	}
	for _, allowed := range asked.Allow {
		if what := Personal(allowed); what != "" {
			spelled := string(allowed.Host)
			if allowed.Host == rule.WholeWeb {
				spelled = " *"
			}
			return Shared{}, nil, fmt.Errorf("%s:%d: a project may not allow %s; allow it yourself with: atelier allow '%s'",
				p.File(), lineOf(text, "allow", spelled), what, allowed)
		}
	}
	harmless := Shared{Deny: asked.Deny}
	if asked.RegistryMode == "frozen" {
		harmless.RegistryMode = "frozen"
	}
	if reflect.DeepEqual(normalised(asked), normalised(harmless)) {
		return asked, nil, nil
	}
	accepted, err := p.acceptedDigest().Read()
	if err != nil || accepted != digest(text) {
		return harmless, &Proposal{text, digest(text)}, err
	}
	return asked, nil, nil
}

// normalised makes an empty list the same as none.
func normalised(s Shared) (out Shared) {
	overlay(reflect.ValueOf(&out).Elem(), reflect.ValueOf(s))
	return out
}

// Accept records that the user has seen and accepted the Proposal with this digest.
func (p Project) Accept(seen string) error {
	text, err := ReadText(p.File())
	if err != nil {
		return err
	}
	if digest(text) != seen {
		return errors.New(FileName + " changed after it was shown: look at it again")
	}
	return p.acceptedDigest().Write(seen)
}
