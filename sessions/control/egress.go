package control

import (
	"time"

	"atelier/guest/rpc"
	"atelier/guest/wire"
	"atelier/sessions/egress/rule"
	"atelier/sessions/event"
)

// The methods for egress. Each takes effect on open connections before it returns.
const (
	// Answer decides a Question, or allows what was denied earlier.
	Answer rpc.Method[AnswerRequest, Nothing] = "answer"
	// AddRule puts a rule in force, in place of one of that scope that is spelled the same.
	AddRule rpc.Method[RuleRequest, Nothing] = "add-rule"
	// RemoveRule removes a rule from one session, or with none named from wherever it is.
	RemoveRule rpc.Method[RuleRequest, Nothing] = "remove-rule"
	// Rules lists the rules in force.
	Rules rpc.Method[Nothing, []RuleInfo] = "rules"
	// Untrusted returns the project's file if it waits to be accepted, or else nil.
	Untrusted rpc.Method[Nothing, *Proposal] = "untrusted"
	// Trust accepts the project's file, if it still has the digest that the user saw.
	Trust rpc.Method[TrustRequest, Nothing] = "trust"
	// Publish brings a port of a cage to the host's loopback, or takes it away.
	Publish rpc.Method[PublishRequest, Port] = "publish"
)

// EgressOptions holds a session's flags for the gateway. They add to the settings.
type EgressOptions struct {
	Allow        []rule.Rule    `json:"allow,omitempty"`
	Deny         []rule.Rule    `json:"deny,omitempty"`
	Secrets      []rule.Binding `json:"secrets,omitempty"`
	Resolve      []rule.Route   `json:"resolve,omitempty"`
	UpstreamCA   []string       `json:"upstream_ca,omitempty"` // absolute paths
	Publish      []Port         `json:"publish,omitempty"`
	HostPorts    []uint16       `json:"host_ports,omitempty"`
	Registries   []string       `json:"registries,omitempty"`
	RegistryMode string         `json:"registry_mode,omitempty"`
	Offline      bool           `json:"offline,omitempty"`
	// Ask keeps questions until they are answered. Unset, that is so for an agent that the TUI starts.
	Ask *bool `json:"ask,omitempty"`
	// Environ is the client's environment, for secrets, the proxy and the user's own tools.
	// It stays on the host, and is never recorded.
	Environ wire.Strings `json:"environ,omitempty"`
}

// EgressState is what the gateway is doing now.
type EgressState struct {
	Questions []Question `json:"questions,omitempty"`
	// Open holds the oldest of the requests and connections that have been open for over a second.
	Open      []event.Event `json:"open,omitempty"`
	OpenCount int           `json:"open_count,omitempty"`
	Ports     []Port        `json:"ports,omitempty"`
	// WholeWeb lists the sessions that may read the whole web.
	WholeWeb []string `json:"whole_web,omitempty"`
	// Untrusted says that the project's file asks for something and has not been accepted.
	Untrusted bool `json:"untrusted,omitempty"`
	// Problem says why the files' rules cannot be read. None of them allows anything meanwhile.
	Problem string `json:"problem,omitempty"`
}

// Proposal is a project's file as the user has to see it. Escape the text for display.
type Proposal struct {
	Text   string `json:"text"`
	Digest string `json:"digest"`
}

// Port is one on which a cage listens, or which is published.
type Port struct {
	Session string `json:"session,omitempty"`
	Cage    uint16 `json:"cage"`
	// Host is the port on the host's loopback, or 0 while it is not published.
	Host uint16 `json:"host,omitempty"`
}

// PublishRequest names a port. Host 0 takes the same number if that is free, and else any.
type PublishRequest struct {
	Port
	Stop bool   `json:"stop,omitempty"`
	By   string `json:"by"`
}

// Decision is an answer to a Question.
type Decision string

// The decisions.
const (
	Once       Decision = "once"    // let through the one request that the question shows
	ForSession Decision = "session" // allow it until the session ends
	Always     Decision = "always"  // allow it in this project
	No         Decision = "no"      // refuse every request that waits for this question
)

// AnswerRequest is a decision. ForSession and Always need a Rule or a Registry, which then lets through
// every waiting request that it covers. If it does not cover the question's own, that is refused.
type AnswerRequest struct {
	// ID is the question. ForSession and Always also work without one, or after it has expired.
	ID       uint64   `json:"id,omitempty"`
	Decision Decision `json:"decision"`
	Rule     string   `json:"rule,omitempty"`
	// Registry names an ecosystem whose packages may be read, as with --registry.
	Registry string `json:"registry,omitempty"`
	// Session made the attempt. For Always it need not be running.
	Session string `json:"session,omitempty"`
	By      string `json:"by"`
}

// RuleRequest names a rule of one session, or with none of the project.
type RuleRequest struct {
	Rule    string `json:"rule"`
	Deny    bool   `json:"deny,omitempty"`
	Session string `json:"session,omitempty"`
	By      string `json:"by"`
}

// TrustRequest accepts the Proposal with this digest.
type TrustRequest struct {
	Digest string `json:"digest"`
	By     string `json:"by"`
}

// Question is an attempt to leave that waits until somebody decides.
type Question struct {
	ID      uint64      `json:"id"`
	Attempt event.Event `json:"attempt"`
	Asked   time.Time   `json:"asked"`
	// Expires is zero for one that stays until it is answered.
	Expires time.Time `json:"expires,omitzero"`
	// GaveUp says that the program no longer waits. An answer is then for its next try.
	GaveUp bool `json:"gave_up,omitempty"`
	// Behind counts the other requests that wait for the same destination.
	Behind int `json:"behind,omitempty"`
	// EachTime marks what a rule for the host does not answer, such as a push with the user's token.
	EachTime bool `json:"each_time,omitempty"`
	// Story says what led to the attempt, as an Explanation does. Show it after the request itself.
	Story []Paragraph `json:"story,omitempty"`
	// Packages is set where a session asks for Debian packages, and not to leave. Always adds them.
	Packages []string `json:"packages,omitempty"`
}

// RuleInfo describes one rule that is in force.
type RuleInfo struct {
	Verdict event.Verdict `json:"verdict"`
	Rule    string        `json:"rule"`
	Source  string        `json:"source"`
	// Session is set where the rule holds for one session only.
	Session string `json:"session,omitempty"`
	Hits    int64  `json:"hits"`
}
