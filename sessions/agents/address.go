package agents

import (
	"fmt"
	"slices"
	"strings"

	"atelier/sessions/egress/rule"
)

// Address is a base URL that the user has put in a vendor's place, in their shell or their own settings.
type Address struct {
	Base rule.Request
	// From says where it was found, in words.
	From string
	// Rules allow the model's paths there.
	Rules []rule.Rule

	model *Model
	// table is set if the address is a provider's in a settings file, and layout then names its members.
	table  *table
	layout Table
	// cloud is set if the address is a cloud provider's.
	cloud *cloudAddress
}

// URL is the address as the cage is given it.
func (a Address) URL() string { return a.Base.URL().String() }

// addresses finds where the user's models are. It fails where it cannot tell, since the key and
// the prompts would then go to the vendor.
func (u *userSettings) addresses() (found []Address, err error) {
	if err := u.checkSupported(); err != nil {
		return nil, err
	}
	if err := u.checkOtherSettings(); err != nil {
		return nil, err
	}
	if found, err = u.inCloud(); err != nil || len(found) > 0 {
		return found, err
	}
	claimed := map[string]bool{} // the tables of earlier models, which a * would find again
	for i := range u.Models {
		m := &u.Models[i]
		own, err := u.inTables(m, claimed)
		if err == nil && len(own) == 0 {
			own, err = u.inVariables(m)
		}
		if err == nil && len(own) == 0 {
			err = u.checkProject(m)
		}
		if err != nil {
			return nil, err
		}
		found = append(found, slices.DeleteFunc(own, func(a Address) bool { return m.isVendor(a.Base) && !a.hasOwnKey() })...)
	}
	return found, nil
}

// inTables returns the first address, or all for a model that has no vendor.
func (u *userSettings) inTables(m *Model, claimed map[string]bool) (found []Address, err error) {
	for _, layout := range m.Tables {
		tables, err := u.tables(layout.Place, layout.URL)
		if err != nil {
			return nil, err
		}
		for _, t := range tables {
			own, err := u.expand(t, t.get(layout.URL))
			if err != nil {
				return nil, err
			}
			name := strings.Join(t.path, ".")
			if own.value == "" || claimed[name] && m.Vendor == "" {
				continue
			}
			claimed[name] = true
			address, err := m.address(own, m.example(""))
			if err != nil {
				return nil, err
			}
			address.table = &t
			address.layout = layout
			found = append(found, address)
			if m.Vendor != "" {
				return found, nil
			}
		}
	}
	return found, nil
}

func (u *userSettings) inVariables(m *Model) ([]Address, error) {
	for _, variable := range m.Variables {
		name, below, _ := strings.Cut(variable, "/")
		own, err := u.variable(name)
		if err != nil {
			return nil, err
		}
		if own.value != "" {
			own.value = strings.TrimRight(own.value, "/") + "/" + below
			address, err := m.address(own, m.example(below))
			return []Address{address}, err
		}
	}
	return nil, nil
}

func (m *Model) address(own setting, example string) (Address, error) {
	base, err := parseBase(own.value, example)
	if err != nil {
		return Address{}, fmt.Errorf("%s %w", own.from, err)
	}
	if own.inProject && !m.isVendor(base) {
		return Address{}, fmt.Errorf("%s lies inside this project's folder, and a project may not say where the model is; "+
			"keep that file elsewhere, or move the address to your shell", own.from)
	}
	rules, err := m.rules(base)
	return Address{Base: base, From: own.from, Rules: rules, model: m}, err
}
