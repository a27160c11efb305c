package content

import "io"

// Lease keeps what is stored through it from Prune, until the state that is to name it does.
type Lease struct {
	store *Store
	// paths is guarded by the store's mutex.
	paths []string
}

// Lease begins a lease, which must be released.
func (s *Store) Lease() *Lease {
	lease := &Lease{store: s}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.leases == nil {
		s.leases = map[*Lease]bool{}
	}
	s.leases[lease] = true
	return lease
}

// Put is Store.Put, and may run during a Prune.
func (l *Lease) Put(kind Kind, r io.Reader) (Entry, error) { return l.store.put(kind, r, l) }

// Release lets Prune remove the content.
func (l *Lease) Release() {
	l.store.mu.Lock()
	defer l.store.mu.Unlock()
	delete(l.store.leases, l)
}

// add does nothing on a nil Lease.
func (l *Lease) add(path string) {
	if l == nil {
		return
	}
	l.store.mu.Lock()
	defer l.store.mu.Unlock()
	l.paths = append(l.paths, path)
}
