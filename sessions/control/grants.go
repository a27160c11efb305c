package control

import "atelier/guest/rpc"

// The methods that give running cages more.
const (
	// AddPackages adds Debian packages to the project, and returns those that are new once its cages
	// have them. With none named, the cages get what the project has.
	AddPackages rpc.Method[PackagesRequest, []string] = "add-packages"
	// RemovePackages drops added packages from the sessions that start from now on.
	RemovePackages rpc.Method[PackagesRequest, Nothing] = "remove-packages"
	// OpenHostPort makes a port of the host's loopback appear on a running cage's.
	OpenHostPort rpc.Method[HostPortRequest, Nothing] = "open-host-port"
)

// PackagesRequest names Debian packages.
type PackagesRequest struct {
	Names []string `json:"names"`
	// Session is the one that asked, if any.
	Session string `json:"session,omitempty"`
	// Egress says how to reach a network.
	Egress EgressOptions `json:"egress,omitzero"`
	By     string        `json:"by"`
}

// HostPortRequest names a port, and the session that is to have it. With none named, each of the user's gets it.
type HostPortRequest struct {
	Port    uint16 `json:"port"`
	Session string `json:"session,omitempty"`
	By      string `json:"by"`
}
