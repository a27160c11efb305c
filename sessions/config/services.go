package config

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"atelier/sessions/lazy"
)

const maxServices = 16

// Services holds shell commands by their names.
type Services map[string]string

var serviceName = lazy.Regexp(`^[A-Za-z][A-Za-z0-9_-]{0,31}$`)

func (s Services) check() error {
	if len(s) > maxServices {
		return fmt.Errorf("may name %d commands at most", maxServices)
	}
	for _, name := range slices.Sorted(maps.Keys(s)) {
		switch {
		case !serviceName().MatchString(name):
			return fmt.Errorf("has the name %.40q; a name is a letter and up to 31 more letters, digits, - or _", name)
		case strings.TrimSpace(s[name]) == "":
			return fmt.Errorf("has no command for %s", name)
		case slices.Contains(sharedNames(), name):
			// In TOML, every key below a table's heading is that table's.
			return fmt.Errorf("has %s, which is a setting: move it above [services]", name)
		}
	}
	return nil
}

func sharedNames() (names []string) {
	for _, k := range keysOf(reflect.ValueOf(Shared{}), "") {
		names = append(names, k.name)
	}
	return names
}
