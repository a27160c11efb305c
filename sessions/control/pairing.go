package control

import (
	"context"
	"net"

	"atelier/guest/rpc"
)

// The methods by which several people share a workstation.
const (
	// Visit carries one further call, which is served with a visitor's rights. See AsVisitor.
	Visit rpc.Method[Person, Nothing] = "visit"
	// Invite lets the named people visit for as long as the connection lasts. The workstation
	// sends the name of each one whose invitation is revoked.
	Invite rpc.Method[[]string, Nothing] = "invite"
	// Revoke ends a visitor's invitation and connections.
	Revoke rpc.Method[string, Nothing] = "revoke"
	// HandOver lets one visitor type in one session. An empty Keyboard takes that back.
	HandOver rpc.Method[Keyboard, Nothing] = "hand-over"
	// Mark points out an event to everyone.
	Mark rpc.Method[MarkRequest, Nothing] = "mark"
)

// MarkAction is the Action of the operator event that Mark records. Its Evidence is the marked event.
const MarkAction = "mark"

// Role is what a person may do.
type Role string

// The roles.
const (
	Owner   Role = "owner"
	Watcher Role = "watching" // the owner's own client, with no say
	Visitor Role = "visitor"  // someone who came by SSH
)

// Person is someone who is attached.
type Person struct {
	Name string `json:"name"`
	Role Role   `json:"role"`
}

// Keyboard names a visitor, and the session in which they may type.
type Keyboard struct {
	Visitor string `json:"visitor,omitempty"`
	Session string `json:"session,omitempty"`
}

// MarkRequest names an event. A visitor's By is ignored.
type MarkRequest struct {
	Seq uint64 `json:"seq"`
	By  string `json:"by"`
}

// Company is who is at a workstation, and who may come.
type Company struct {
	Present  []Person `json:"present,omitempty"`
	Invited  []string `json:"invited,omitempty"`
	Keyboard Keyboard `json:"keyboard,omitzero"`
	// Showing is the session that the owner last went to, of those that a visitor may see.
	Showing string `json:"showing,omitempty"`
}

// AsVisitor returns a client whose every call the workstation takes as that of a Watcher or a Visitor.
func AsVisitor(client Client, who Person) Client {
	return func(ctx context.Context) (net.Conn, error) {
		_, conn, err := Visit.Open(ctx, client, who)
		if err != nil {
			return nil, err
		}
		return conn, nil
	}
}
