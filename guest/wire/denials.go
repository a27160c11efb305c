package wire

import "atelier/guest/rpc"

// PutDenials replaces the file in which a cage reads why it was refused.
const PutDenials rpc.Method[DenialsRequest, rpc.Nothing] = "put-denials"

// DenialsRequest holds the file's new text.
type DenialsRequest struct {
	Session string `json:"session"`
	Text    string `json:"text"`
}
