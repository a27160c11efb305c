package guard

// Verdict says why a path needs a yes of its own, or is never written. The zero Verdict lets it through.
type Verdict struct {
	Hold
	Refused string
	// AsLink says why it is held if it is a link: it stands for a folder that leads to a held path.
	AsLink string
}
