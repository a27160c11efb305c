//go:build !linux

package workspace

// notifies is false where there is no inotify.
func notifies(string) (bool, error) { return false, nil }
