package control

import (
	"fmt"
	"io"

	"atelier/guest/rpc"
)

// RelayOutput writes out the stream of a Run, and returns its session once that has ended.
func RelayOutput(stream *Stream, stdout, stderr io.Writer) (ended Session, err error) {
	for {
		kind, payload, err := stream.ReadFrame()
		switch {
		case err != nil:
			return ended, fmt.Errorf("the workstation has gone: %w", err)
		case kind == rpc.Message:
			err = rpc.Decode(payload, &ended)
			return ended, err
		case len(payload) == 0:
		case kind == rpc.Stderr:
			_, err = stderr.Write(payload)
		default:
			_, err = stdout.Write(payload)
		}
		if err != nil {
			return ended, err
		}
	}
}
