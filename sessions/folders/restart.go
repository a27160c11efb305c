package folders

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// CheckOwn says why a session's own folders could not be given to another, if they could not.
func (f *Folders) CheckOwn(ctx context.Context, session string) error {
	f.mu.Lock()
	own := f.ended[session]
	if c := f.cages[session]; c != nil {
		own = c.own
	}
	own = maps.Clone(own)
	f.mu.Unlock()
	for _, path := range slices.Sorted(maps.Keys(own)) {
		err := f.checkReal(path)
		if err == nil {
			err = own[path].read(ctx, func() {})
		}
		if err != nil && !errors.Is(err, errWithdrawn) {
			return fmt.Errorf("%w\nTo restart without it, run `atelier folder remove` with its path", err)
		}
	}
	return nil
}

// TakeOwn returns, once, the folders that a session which has ended was given for itself, less those withdrawn since.
func (f *Folders) TakeOwn(session string) []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	defer delete(f.ended, session)
	return slices.Sorted(maps.Keys(f.ended[session]))
}
