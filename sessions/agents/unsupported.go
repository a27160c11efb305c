package agents

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"atelier/sessions/config"
)

// Where the user's model is somewhere that Atelier cannot follow, the agent must not start: it
// would take the key and the prompts to the vendor.

// checkSupported refuses a cloud whose requests are signed in a way that the gateway cannot do.
func (u *userSettings) checkSupported() error {
	for _, name := range u.Unsupported {
		own, err := u.variable(name)
		if err != nil {
			return err
		}
		if isOn(own.value) {
			return u.unsupported(own.from)
		}
	}
	own, err := u.chosen(u.UnsupportedChoices)
	if err == nil && own.value != "" {
		err = u.unsupported(own.from)
	}
	return err
}

// chosen returns the first setting that has one of its values, or none.
func (u *userSettings) chosen(choices []OneOf) (setting, error) {
	for _, choice := range choices {
		tables, err := u.tables(choice.Place, choice.Name)
		if err != nil {
			return setting{}, err
		}
		for _, t := range tables {
			if own := t.get(choice.Name); slices.Contains(choice.Values, own.value) {
				return own, nil
			}
		}
	}
	return setting{}, nil
}

func (u *userSettings) unsupported(from string) error {
	return fmt.Errorf("%s sends %s to a cloud whose credentials Atelier cannot keep on the host, and it will not use the vendor in its place; "+
		"take that out, or name a gateway's address and key", from, u.Summary)
}

// checkOtherSettings refuses an address in settings that stay on the host.
func (u *userSettings) checkOtherSettings() error {
	for _, name := range u.OtherSettings.Variables {
		value := u.host.Getenv(name)
		if value == "" {
			continue
		}
		inFolder, _ := filepath.Glob(filepath.Join(value, "*.json*"))
		texts := []string{value}
		for _, file := range append(inFolder, value) {
			text, _ := config.ReadText(file) // the value may be no file's name
			texts = append(texts, text)
		}
		if strings.Contains(strings.Join(texts, "\n"), u.OtherSettings.Address) {
			return fmt.Errorf("the settings in %s have a %s, and are not copied into the cage; move that provider to the usual settings of %s, and unset %[1]s",
				name, u.OtherSettings.Address, u.Summary)
		}
	}
	return nil
}
