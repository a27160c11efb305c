// Package wire lists the calls between the host and the guest, with the types that they carry.
package wire

import (
	"encoding/json"
	"time"

	"atelier/guest/rpc"
	"atelier/guest/spec"
)

// The vsock ports.
const (
	GuestPort = 1024 // the host's calls to the guest
	HostPort  = 1025 // the guest's calls to the host
)

// MaxGuestRequest bounds the request of a call from the guest, which can have thousands under way.
const MaxGuestRequest = 64 << 10

// The host's calls to the guest.
const (
	// Open starts a command. Its input and output then travel on the connection, and its exit
	// in a Report. The command is killed if the connection is lost.
	Open   rpc.Method[OpenRequest, rpc.Nothing]   = "open"
	Resize rpc.Method[ResizeRequest, rpc.Nothing] = "resize"
	Signal rpc.Method[SignalRequest, rpc.Nothing] = "signal"
	// Freeze returns once the cage has stopped, or runs again.
	Freeze rpc.Method[FreezeRequest, rpc.Nothing] = "freeze"
	// Extend gives a running cage more.
	Extend rpc.Method[ExtendRequest, rpc.Nothing] = "extend"
	// PutFile takes an rpc.Upload into a new file in the cage's /tmp, and answers with its path.
	PutFile  rpc.Method[PutFileRequest, rpc.Nothing] = "put-file"
	SetClock rpc.Method[time.Time, rpc.Nothing]      = "set-clock"
	// Shutdown ends every cage and returns once the data disk is clean.
	Shutdown rpc.Method[rpc.Nothing, rpc.Nothing] = "shutdown"
)

// OpenRequest describes a command and its cage.
type OpenRequest struct {
	Session   string    `json:"session"`
	Workspace string    `json:"workspace"`
	Cage      spec.Cage `json:"cage"`
	Network   Network   `json:"network"`
	// Folders are those that the cage has from its start.
	Folders spec.Folders `json:"folders,omitzero"`
	// Join names a session whose cage to enter. Workspace, Cage and Network are then unused.
	Join string `json:"join,omitempty"`
	// Console runs the command as root, outside any cage.
	Console bool    `json:"console,omitempty"`
	Command Strings `json:"command"`
	Env     Strings `json:"env"`
	// Folder is where in the workspace the command starts.
	Folder string `json:"folder,omitempty"`
	// Terminal is nil for pipes.
	Terminal *Size `json:"terminal,omitempty"`
}

// Size is a terminal's size in cells.
type Size struct {
	Cols int `json:"cols"`
	Rows int `json:"rows"`
}

// ResizeRequest gives a session's terminal a new size.
type ResizeRequest struct {
	Session string `json:"session"`
	Size    Size   `json:"size"`
}

// SignalRequest names a session and a Linux signal number.
type SignalRequest struct {
	Session string `json:"session"`
	Signal  int    `json:"signal"`
}

// FreezeRequest freezes or thaws a session's cage.
type FreezeRequest struct {
	Session string `json:"session"`
	Frozen  bool   `json:"frozen"`
}

// ExtendRequest names a session, and what its cage is to get.
type ExtendRequest struct {
	Session   string         `json:"session"`
	Extension spec.Extension `json:"extension"`
}

// PutFileRequest gives the file's base name.
type PutFileRequest struct {
	Session string `json:"session"`
	Name    string `json:"name"`
}

// Strings survive JSON byte for byte: arguments need not be UTF-8.
type Strings []string

// MarshalJSON encodes each string as bytes.
func (s Strings) MarshalJSON() ([]byte, error) {
	raw := make([][]byte, len(s))
	for i := range s {
		raw[i] = []byte(s[i])
	}
	return json.Marshal(raw)
}

// UnmarshalJSON is the inverse of MarshalJSON.
func (s *Strings) UnmarshalJSON(encoded []byte) error {
	var raw [][]byte
	err := json.Unmarshal(encoded, &raw)
	*s = nil
	for _, bytes := range raw {
		*s = append(*s, string(bytes))
	}
	return err
}
