package cloud

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"atelier/sessions/config"
)

// The providers' libraries read the variables of the process that they are in, and a workstation
// serves sessions from many shells. So each look-up runs in a child, which has the session's.

// Command is the hidden command that makes this program that child. Its argument names the library.
const Command = "cloud-credentials"

const awsLibrary, googleLibrary = "aws", "google"

// answer is what the child prints. Its stderr is not used, since a user's credential_process shares it.
type answer struct {
	Credentials credentials `json:"credentials"`
	Failure     string      `json:"failure,omitempty"`
}

// PrintCredentials is the child's whole work.
func PrintCredentials(ctx context.Context, library string, out io.Writer) error {
	var found answer
	var err error
	switch library {
	case awsLibrary:
		found.Credentials, err = awsCredentials(ctx)
	case googleLibrary:
		found.Credentials, err = googleCredentials(ctx)
	default:
		return fmt.Errorf("there is no library %q", library)
	}
	if err != nil {
		found.Failure = err.Error()
	}
	return json.NewEncoder(out).Encode(found)
}

func fromLibrary(library string) func(context.Context, config.Host) (credentials, error) {
	return func(ctx context.Context, host config.Host) (credentials, error) {
		printed, _, err := host.RunSelf(ctx, Command, library)
		if err != nil {
			return credentials{}, err
		}
		var found answer
		if err := json.Unmarshal([]byte(printed), &found); err != nil {
			return credentials{}, fmt.Errorf("the answer of %s: %w", Command, err)
		}
		if found.Failure != "" {
			return credentials{}, errors.New(found.Failure)
		}
		return found.Credentials, nil
	}
}
