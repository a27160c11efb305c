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

// checkProjectClouds refuses a cloud that only the project turns on. It is for a user who has turned none on.
func (u *userSettings) checkProjectClouds() error {
	for _, c := range u.Clouds {
		if own, _ := u.variable(c.Switch); own.value != "" { // inCloud has reported a failure
			continue
		}
		for _, place := range u.ProjectVariables {
			tables, err := u.projectTables(place, c.Switch)
			if err != nil {
				return err
			}
			for _, t := range tables {
				if theirs := t.get(c.Switch); isOn(theirs.value) {
					return fmt.Errorf("%s names %s, and a project may not say where the model is. "+
						"Set %s in your shell: to true, with your own region, or to false for the vendor", theirs.from, c.provider.Name, c.Switch)
				}
			}
		}
	}
	return nil
}

func (u *userSettings) projectTables(place Place, name string) ([]table, error) {
	inProject := Place{At: place.At}
	for _, file := range place.Files {
		inProject.Files = append(inProject.Files, ofProject+file)
	}
	return u.tables(inProject, name)
}

func (u *userSettings) checkInProject(m *Model, place Place, name string) error {
	tables, err := u.projectTables(place, name)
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
