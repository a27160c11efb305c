package control

import "atelier/guest/rpc"

// Copy copies a file or a folder between the host and a running cage. Hanging up cancels it.
const Copy rpc.Method[CopyRequest, Copied] = "copy"

// CopyRequest describes one copy. Host and Yes are absolute paths.
type CopyRequest struct {
	Session string `json:"session"`
	Cage    string `json:"cage"`
	Host    string `json:"host"`
	// Out is set where the source is in the cage.
	Out bool `json:"out,omitempty"`
	// Contents takes what is in the source, and not the folder itself. IntoFolder says that the destination is a folder.
	Contents   bool `json:"contents,omitempty"`
	IntoFolder bool `json:"into_folder,omitempty"`
	// Force replaces the files that exist.
	Force bool `json:"force,omitempty"`
	// Yes names held files and folders that are to be copied all the same.
	Yes []string `json:"yes,omitempty"`
	By  string   `json:"by"`
}

// Copied is what came of a copy.
type Copied struct {
	Files int   `json:"files"`
	Bytes int64 `json:"bytes"`
	// LeftOut holds the first few of LeftOutCount.
	LeftOut      []LeftOut `json:"left_out,omitempty"`
	LeftOutCount int       `json:"left_out_count,omitempty"`
}

// LeftOut is a path of the host that was not written or not sent. Escape its texts for display.
type LeftOut struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
	// Held is set where a yes would let it through.
	Held bool `json:"held,omitempty"`
}
