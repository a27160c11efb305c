package event

// The Actions of egress events that concern what a model's vendor is asked to do.
const (
	// ByVendor marks a request that the vendor would make, and not the cage.
	ByVendor = "by-vendor"
	// WebSearch marks a request that lets the model search the web.
	WebSearch = "web-search"
)

// AnyAddress is the host of a vendor's tool that could fetch any address. A rule for it allows
// such tools. No server can have the name, since .invalid is reserved.
const AnyAddress = "any-address.invalid"
