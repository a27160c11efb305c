package wire

import "atelier/guest/rpc"

const (
	// Connect is the guest's call for each captured TCP connection. It has no reply: the
	// connection's bytes follow at once. A close or a Cut without End resets the caged program's socket.
	Connect rpc.Method[ConnectRequest, rpc.Nothing] = "connect"
	// SetNetwork replaces OpenRequest.Network.
	SetNetwork rpc.Method[NetworkRequest, rpc.Nothing] = "set-network"
	// Enter connects to a port of a cage's loopback. The connection's bytes follow the reply.
	Enter rpc.Method[EnterRequest, rpc.Nothing] = "enter"
)

// ConnectRequest says where a caged process wants to go.
type ConnectRequest struct {
	Session string `json:"session"`
	// Host is the name that the process looked up, or a bare address.
	Host    string  `json:"host"`
	Port    uint16  `json:"port"`
	Process Process `json:"process"`
	// Local marks a connection to one of Network.LocalPorts. It has no Host.
	Local bool `json:"local,omitempty"`
}

// Network is what a cage needs in order to try what the host may allow.
type Network struct {
	// Routes are the bare addresses that the cage may try; all others fail at once.
	Routes []string `json:"routes,omitempty"`
	// LocalPorts are the ports of the cage's own loopback that lead to the host. None is ever taken back.
	LocalPorts []uint16 `json:"local_ports,omitempty"`
	// Localhost names the group of cages that reach the ports on which each other's programs listen.
	// It never changes, and a cage with none shares nothing.
	Localhost string `json:"localhost,omitempty"`
	// PublicRoots adds the toolbox's roots to the cage's bundle. They matter only where TLS passes
	// unread, and loading them is most of what a program's first connection costs.
	PublicRoots bool `json:"public_roots,omitempty"`
}

// NetworkRequest changes a session's Network.
type NetworkRequest struct {
	Session string  `json:"session"`
	Network Network `json:"network"`
}

// EnterRequest names a port of a session's cage.
type EnterRequest struct {
	Session string `json:"session"`
	Port    uint16 `json:"port"`
}
