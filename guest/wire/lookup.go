package wire

import "atelier/guest/rpc"

// LookUp is the guest's call for each SRV or TXT query. The host decides whether it is made.
const LookUp rpc.Method[LookUpRequest, LookUpReply] = "look-up"

// RecordType is a type of DNS record that a cage may ask the host for.
type RecordType string

// The types.
const (
	SRV RecordType = "SRV"
	TXT RecordType = "TXT"
)

// MaxLookUps is how many LookUp calls a session may have open.
const MaxLookUps = 32

// LookUpRequest says which records a caged process wants.
type LookUpRequest struct {
	Session string     `json:"session"`
	Type    RecordType `json:"type"`
	Name    string     `json:"name"`
	Process Process    `json:"process"`
}

// LookUpReply holds what was found. A look-up that is refused has no records, like a name with none.
type LookUpReply struct {
	Services []Service `json:"services,omitempty"`
	// Texts are bytes, because a record need not be UTF-8.
	Texts [][]byte `json:"texts,omitempty"`
	// Failed says that the host's resolver gave no answer.
	Failed bool `json:"failed,omitempty"`
}

// Service is an SRV record. Its Target ends in a dot.
type Service struct {
	Target   string `json:"target"`
	Port     uint16 `json:"port"`
	Priority uint16 `json:"priority"`
	Weight   uint16 `json:"weight"`
}
