package backends

import (
	"atelier/vm"
	"atelier/vm/firecracker"
	"atelier/vm/qemu"
	"atelier/vm/vz"
)

// All has the usual back end first. vz is here for the tests, which put in a stand-in for vfkit.
var All = []vm.Backend{
	{Name: "qemu", Check: qemu.Check, New: qemu.New},
	firecracker.Backend,
	vz.Backend,
}
