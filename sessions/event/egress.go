package event

// Code is the Rule of an egress event that none of the user's rules decided. It names what did.
type Code = string

// The codes. docs/network.md lists them, and journals store them, so their spelling is fixed.
const (
	AllowedOnce Code = "once" // the user allowed this one request

	NoRule     Code = "default"    // no rule allows it
	Unanswered Code = "unanswered" // it was a question, and nobody answered
	Refused    Code = "refused"    // the user said no
	Revoked    Code = "revoked"    // its rule was removed while it was open
	Handshake  Code = "handshake"  // the program broke off the TLS handshake

	PrivateAddress Code = "address"    // the name leads to an address that is not public
	NameMismatch   Code = "mismatch"   // the dialled name, the TLS name and the Host header differ
	BadProtocol    Code = "protocol"   // it is not HTTP or a WebSocket, or not TCP
	SecretMisuse   Code = "secret"     // a foreign credential for a bound host, or a placeholder for another host
	SignedOut      Code = "sign-in"    // the vendor would not renew the agent's sign-in
	VendorRefused  Code = "vendor"     // it would have a model's vendor contact what is not allowed
	Unreadable     Code = "unreadable" // it goes to a model, and the gateway cannot read it
	WrongRegistry  Code = "registry"   // the package has to come from another registry
	Frozen         Code = "frozen"     // the registries are frozen, and it was never recorded
	Offline        Code = "offline"    // the session is offline
	OverLimit      Code = "limit"      // it is over one of the gateway's limits
	Paused         Code = "held"       // work is paused
)

// Code returns the code that stands in e's Rule, or "" where a rule decided. Branch on this and
// not on Rule: the rule for a host named "registry" is spelled like a code.
func (e Event) Code() Code {
	if e.DenyRule || (e.Verdict == Allow || e.Verdict == Failed) && e.Rule != AllowedOnce {
		return ""
	}
	return e.Rule
}

// The Args of a GET that does more than read.
const (
	SendsBody      = "send a body"
	OpensWebSocket = "open a WebSocket"
)
