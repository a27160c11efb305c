package event

// Remedy is the least that would let through an attempt which no rule allows. The gateway works
// it out, since it knows the session's secrets and registries.
type Remedy struct {
	// Rule is the narrowest allow rule for the attempt, or "" where only a far wider one would do.
	Rule string `json:"rule,omitempty"`
	// Registry names the ecosystem whose --registry covers the attempt. That is better than any rule.
	Registry string `json:"registry,omitempty"`
	// Restart says that the session has to start with that flag, since its tool goes to another
	// registry than the user's.
	Restart bool `json:"restart,omitempty"`
	// Host is set where a rule for the whole host would allow more than access to it.
	Host HostKind `json:"host,omitempty"`
	// EachTime marks what the user is asked about each time, such as a push with their token.
	EachTime bool `json:"each_time,omitempty"`
	// Unread names an ecosystem whose settings could not be read, where that kept the rule for the whole web from the attempt.
	Unread string `json:"unread,omitempty"`
}

// HostKind says what is special about a destination.
type HostKind string

// The kinds of host.
const (
	SecretHost   HostKind = "secret"   // a rule for the whole host gives the use of the whole account
	RegistryHost HostKind = "registry" // a rule for the whole host allows publishing
)
