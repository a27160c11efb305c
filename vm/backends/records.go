package backends

// Records say plainly what each back end, of any system, has been run on and what it has not.
// `atelier doctor` shows that of the one in use, and a test keeps docs/platforms.md the same.
var Records = map[string]string{
	"qemu":        "tested under software emulation, and with KVM inside an emulated host; never run on real hardware",
	"firecracker": "tested against a stand-in; never run with the real Firecracker",
	"vz":          "tested against a stand-in for vfkit; never run on a Mac",
	"hcs":         "checked against hcsshim's schema, and in part under Wine; never run on Windows",
}
