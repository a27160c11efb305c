package snapshot

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"time"
)

const (
	// maxAttempts allows for a passing cause, such as a busy host. Each attempt boots a machine.
	maxAttempts = 3
	// failureSuffix names the file beside a slot that holds its Failure.
	failureSuffix = ".failed"
)

// Failure says why a slot could not be filled. Another hypervisor or image has another slot, and so starts afresh.
type Failure struct {
	// Reason is the error of the last attempt. It may have several lines.
	Reason   string    `json:"reason"`
	Time     time.Time `json:"time"`
	Attempts int       `json:"attempts"`
}

// GivenUp reports whether no more attempts are made, until ForgetFailures.
func (f Failure) GivenUp() bool { return f.Attempts >= maxAttempts }

// LastFailure returns the latest failure in root since a snapshot was last saved there, if any.
func LastFailure(root string) (last Failure, found bool) {
	for _, path := range failureFiles(root) {
		if failure := readFailure(path); failure.Time.After(last.Time) {
			last = failure
		}
	}
	return last, last.Attempts > 0
}

// ForgetFailures lets every slot in root be tried again.
func ForgetFailures(root string) (failures error) {
	for _, path := range failureFiles(root) {
		failures = errors.Join(failures, os.RemoveAll(path))
	}
	return failures
}

func failureFiles(root string) []string {
	paths, _ := filepath.Glob(filepath.Join(root, "*"+failureSuffix))
	return paths
}

// readFailure takes a missing or damaged file for no failure, which at worst costs more attempts.
func readFailure(path string) (failure Failure) {
	content, err := os.ReadFile(path)
	if err != nil || json.Unmarshal(content, &failure) != nil {
		return Failure{}
	}
	return failure
}

func (s Slot) failure() Failure { return readFailure(string(s) + failureSuffix) }

func (s Slot) recordFailure(cause error) error {
	content, err := json.Marshal(Failure{Reason: cause.Error(), Time: time.Now(), Attempts: s.failure().Attempts + 1})
	if err != nil {
		return err
	}
	return os.WriteFile(string(s)+failureSuffix, content, 0o600)
}
