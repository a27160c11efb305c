package model

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
)

// A request is in the host's memory from when it is read until it has been answered.
const (
	// MaxBytes bounds one request, as sent and unpacked.
	MaxBytes = 64 << 20
	// MaxReserved bounds all the requests of a Budget.
	MaxReserved = 512 << 20
)

// The errors for what is past those limits.
var (
	ErrTooLarge = fmt.Errorf("over the limit of %d MiB for a request to a model", MaxBytes>>20)
	ErrBusy     = fmt.Errorf("over the limit of %d MiB for all open requests to models", MaxReserved>>20)
)

// Budget counts the bytes of the requests that are in memory. The zero value is ready.
type Budget struct{ reserved atomic.Int64 }

// Reservation is one request's part of a Budget.
type Reservation struct {
	budget *Budget
	bytes  int64
}

// Reserve begins an empty Reservation, which has to be released.
func (b *Budget) Reserve() *Reservation { return &Reservation{budget: b} }

// Release gives back all that was read so far.
func (r *Reservation) Release() {
	r.budget.reserved.Add(-r.bytes)
	r.bytes = 0
}

// firstRoom is the first buffer's size. A length that is announced and not sent takes no more of a Budget.
const firstRoom = 32 << 10

// grow makes room once content is full, for at most limit bytes in all. It doubles, so that little is copied.
func (r *Reservation) grow(content []byte, limit int) ([]byte, error) {
	if len(content) < cap(content) {
		return content, nil
	}
	size := min(max(firstRoom, 2*cap(content)), limit)
	added := int64(size - cap(content))
	r.bytes += added
	if r.budget.reserved.Add(added) > MaxReserved {
		return nil, ErrBusy
	}
	return slices.Grow(slices.Clip(content), size-len(content))[:len(content):size], nil
}

// ReadAll reads a request that is expected to have this length, or with none is of unknown length.
func (r *Reservation) ReadAll(source io.Reader, expected int64) ([]byte, error) {
	if expected > MaxBytes {
		return nil, ErrTooLarge
	}
	if expected <= 0 {
		expected = MaxBytes
	}
	// One byte more, for the read that finds the end.
	content, err := r.fill(nil, source, int(expected)+1, int(expected)+1)
	switch {
	case int64(len(content)) > expected:
		return nil, ErrTooLarge
	case errors.Is(err, io.EOF):
		return content, nil
	}
	return nil, err
}

// fill reads until content has this length, and takes room as the bytes arrive, up to limit.
func (r *Reservation) fill(content []byte, source io.Reader, length, limit int) (_ []byte, err error) {
	for len(content) < length && err == nil {
		if content, err = r.grow(content, limit); err != nil {
			return nil, err
		}
		var n int
		n, err = source.Read(content[len(content):min(cap(content), length)])
		content = content[:len(content)+n]
	}
	return content, err
}
