// Package backends lists the hypervisors that this system can use.
package backends

import (
	"fmt"
	"strings"

	"atelier/vm"
)

// Choose returns the back end of that name, or with no name the system's usual one.
func Choose(name string) (vm.Backend, error) {
	var names []string
	for _, backend := range All {
		if name == "" || strings.EqualFold(strings.TrimSpace(name), backend.Name) {
			return backend, nil
		}
		names = append(names, backend.Name)
	}
	return vm.Backend{}, fmt.Errorf("this system has no back end named %q; it has %s", name, strings.Join(names, ", "))
}
