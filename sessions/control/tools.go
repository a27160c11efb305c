package control

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"atelier/guest/rpc"
)

// The methods for a project's first start.
const (
	// PendingOffer returns what the project's files call for, or nil if there is nothing new to ask.
	PendingOffer rpc.Method[Nothing, *Offer] = "pending-offer"
	// AnswerOffer records the user's answer to the Offer that they saw.
	AnswerOffer rpc.Method[OfferAnswer, Nothing] = "answer-offer"
	// WithdrawOffer turns the Offer down, and takes back an earlier yes. It takes the name of who decides.
	WithdrawOffer rpc.Method[string, Nothing] = "withdraw-offer"
)

// The methods for a model's address that is new.
const (
	// PendingAddresses returns those that have to be confirmed before a session can start.
	PendingAddresses rpc.Method[StartRequest, []ModelAddress] = "pending-addresses"
	// ConfirmAddress records the user's yes, for all projects.
	ConfirmAddress rpc.Method[AddressAnswer, Nothing] = "confirm-address"
)

// Offer is what a project needs to run its tests. Its first fields are those of the settings.
type Offer struct {
	Toolchains []string `json:"toolchains,omitempty"`
	Packages   []string `json:"packages,omitempty"`
	Registries []string `json:"registries,omitempty"`
	Setup      string   `json:"setup,omitempty"`
	Image      string   `json:"image,omitempty"`
	// Env holds NAME=VALUE pairs. A value may refer to a variable of the cage, as ${containerEnv:NAME}.
	Env []string `json:"env,omitempty"`

	Downloads []Download `json:"downloads,omitempty"`
	// Dependencies is a digest of the lock files. Setup runs again when it changes.
	Dependencies string `json:"dependencies,omitempty"`
	// Again says that only the dependencies differ from those of the offer that the user took.
	Again bool `json:"again,omitempty"`
	// Locks has a digest of each lock file, and Changed names those that differ when it is offered Again.
	Locks   map[string]string `json:"locks,omitempty"`
	Changed []string          `json:"changed,omitempty"`
	// Files are those that it was read from.
	Files []string `json:"files,omitempty"`
	// Ports are those that a devcontainer.json would forward. Taking the offer publishes none.
	Ports []string `json:"ports,omitempty"`
	// NotTaken is what that file asks for and does not get.
	NotTaken []Omission `json:"not_taken,omitempty"`
	// NotCovered is what the tests need besides, with what to do about it.
	NotCovered []Omission `json:"not_covered,omitempty"`
}

// Omission is a part of a project's file that an Offer leaves out. Escape its texts for display.
type Omission struct {
	What string `json:"what"`
	Why  string `json:"why"`
}

// Download is what a dependency fetches from outside its registry.
type Download struct {
	Name string `json:"name"`
	// Rules allow it, and Env holds NAME=VALUE pairs that keep it from trying more.
	Rules []string `json:"rules"`
	Env   []string `json:"env,omitempty"`
}

// IsEmpty reports whether there is nothing to offer.
func (o Offer) IsEmpty() bool {
	return o.Setup == "" && o.Image == "" && len(o.Env)+len(o.Toolchains)+len(o.Packages)+len(o.Registries) == 0
}

// LocksChangedSince names the lock files that are new or changed, if the earlier offer has recorded any.
func (o Offer) LocksChangedSince(earlier Offer) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(o.Locks)), func(name string) bool {
		return earlier.Locks == nil || earlier.Locks[name] == o.Locks[name]
	})
}

// Question is what the user is asked.
func (o Offer) Question() string {
	if o.Again {
		return "Install the dependencies again?"
	}
	return "Set this project up?"
}

// The labels for the row of an Omission.
const NotTaken, NotCovered = "Not taken", "Not covered"

// Rows spells the offer out as labels and values.
func (o Offer) Rows() (rows [][]string) {
	add := func(label, value, remark string) {
		if value != "" {
			rows = append(rows, []string{label, value, remark})
		}
	}
	const maxFiles = 10
	if more := len(o.Files) - maxFiles; more > 0 {
		add("Found", strings.Join(o.Files[:maxFiles], ", "), fmt.Sprintf("and %d more", more))
	} else {
		add("Found", strings.Join(o.Files, ", "), "")
	}
	if o.Again {
		add("Changed", cmp.Or(strings.Join(o.Changed, ", "), "the dependencies"), "since you took this offer")
	}
	add("Image", o.Image, "in place of the standard toolbox")
	add("Toolchains", strings.Join(o.Toolchains, ", "), "downloaded once, for all projects")
	add("Packages", strings.Join(o.Packages, ", "), "from Debian")
	add("Registries", strings.Join(o.Registries, ", "), "read-only, at the hosts that your own tools use")
	for _, download := range o.Downloads {
		add("Download", download.Name, "read-only, by these rules")
		for _, rule := range download.Rules {
			add("Allow", rule, "")
		}
	}
	for _, pair := range o.Env {
		add("Variable", pair, "")
	}
	add("Install", o.Setup, "once, in a cage")
	add("Ports", strings.Join(o.Ports, ", "), "not published until you ask")
	for _, omission := range o.NotTaken {
		add(NotTaken, omission.What, omission.Why)
	}
	for _, omission := range o.NotCovered {
		add(NotCovered, omission.What, omission.Why)
	}
	return rows
}

// OfferAnswer takes or turns down an Offer.
type OfferAnswer struct {
	Offer    Offer `json:"offer"`
	Accepted bool  `json:"accepted"`
}

// ModelAddress is a base URL from the user's shell or settings. Escape its texts for display.
type ModelAddress struct {
	Agent string `json:"agent"`
	URL   string `json:"url"`
	// From and Key say where it was found and which key would go there, in words.
	From string `json:"from"`
	Key  string `json:"key"`
	// Vendor is the host that it replaces, if any.
	Vendor      string `json:"vendor,omitempty"`
	Unencrypted bool   `json:"unencrypted,omitempty"`
	// Rule is the narrowest that would confirm it.
	Rule string `json:"rule"`
}

// AddressWarning is what a person should know before they confirm a ModelAddress.
const AddressWarning = "It would get your key and all that the agent reads. Say yes only if you set it yourself: a repository can put variables in your shell."

// Rows spells the address out as labels and values.
func (a ModelAddress) Rows() [][2]string {
	rows := [][2]string{{"Address", a.URL}, {"From", a.From}, {"Key", a.Key}}
	if a.Vendor != "" {
		rows = append(rows, [2]string{"In place of", a.Vendor})
	}
	if a.Unencrypted {
		rows = append(rows, [2]string{"Beware", "http:// is not encrypted"})
	}
	return rows
}

// AddressAnswer confirms a ModelAddress.
type AddressAnswer struct {
	Address ModelAddress `json:"address"`
	By      string       `json:"by"`
}
