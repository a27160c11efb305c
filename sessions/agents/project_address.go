package agents

import (
	"fmt"
)

// A project's file never decides where a key goes. But where it alone names an address, the key in the user's
// shell is likely to be for that, and must not go to the vendor.

// checkProject refuses such an address. It is for a model of which the user's own settings name none.
func (u *userSettings) checkProject(m *Model) error {
	if m.Vendor == "" {
		return nil
	}
	for _, layout := range m.Tables {
		if err := u.checkInProject(m, Place{Files: layout.ProjectFiles, At: layout.At}, layout.URL); err != nil {
			return err
		}
	}
	for _, place := range u.ProjectVariables {
		for _, variable := range m.Variables {
			if err := u.checkInProject(m, place, variableName(variable)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (u *userSettings) checkInProject(m *Model, place Place, name string) error {
	inProject := Place{At: place.At}
	for _, file := range place.Files {
		inProject.Files = append(inProject.Files, ofProject+file)
	}
	tables, err := u.tables(inProject, name)
	if err != nil {
		return err
	}
	for _, t := range tables {
		theirs := t.get(name)
		if base, err := parseBase(theirs.value, m.Vendor); theirs.value == "" || err == nil && m.isVendor(base) {
			continue
		}
		return fmt.Errorf("%s names another address than the vendor's, and a project may not say where the model is. "+
			"Say where your key is to go, at that address or at %s, %s", theirs.from, m.Vendor, m.whereToName())
	}
	return nil
}

func (m *Model) whereToName() string {
	if len(m.Variables) > 0 {
		return "with " + variableName(m.Variables[0]) + " in your shell"
	}
	return "in " + inWords(m.Tables[0].Files[0])
}
