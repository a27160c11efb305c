package server

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"atelier/guest/rpc"
	"atelier/sessions/control"
)

const (
	// emptyTime is how long a workstation with no session and no client waits for the next.
	emptyTime = time.Minute
	// lastAnswerTime is how long clients have to read their last answers.
	lastAnswerTime = 2 * time.Second
)

// Clients serves the control socket, and knows when it was last used.
type Clients struct {
	life *Lifetime
	// hangUp closes every connection.
	hangUp  context.CancelFunc
	serving sync.WaitGroup

	mu       sync.Mutex
	open     int
	lastUsed time.Time
}

// Serve serves until the listener is closed.
func Serve(life *Lifetime, listener net.Listener, api rpc.Mux) *Clients {
	ctx, hangUp := context.WithCancel(context.WithoutCancel(life))
	c := &Clients{life: life, hangUp: hangUp, lastUsed: time.Now()}
	c.serving.Go(func() {
		for {
			conn, err := listener.Accept()
			switch {
			case errors.Is(err, net.ErrClosed):
				return
			case err != nil:
				slog.Warn("a client was not accepted", "error", err) // out of descriptors, most likely
				time.Sleep(50 * time.Millisecond)
			default:
				c.serving.Go(func() { c.serve(ctx, conn, api) })
			}
		}
	})
	return c
}

func (c *Clients) serve(ctx context.Context, conn net.Conn, api rpc.Mux) {
	defer conn.Close()
	// It is counted before it is greeted, so that a greeted client never meets a stop for being empty.
	c.count(1)
	defer c.count(-1)
	if c.life.Err() == nil && control.Greet(conn) == nil {
		_ = api.ServeConn(ctx, conn) // the client has heard of any failure
	}
}

func (c *Clients) count(change int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.open += change
	c.lastUsed = time.Now()
}

// StopWhenEmpty ends a workstation that has had no client, and has not been busy, for a while.
func (c *Clients) StopWhenEmpty(busy func() bool) {
	tick := time.NewTicker(emptyTime / 12)
	defer tick.Stop()
	for {
		select {
		case <-tick.C:
		case <-c.life.Done():
			return
		}
		c.mu.Lock()
		if c.open > 0 || busy() {
			c.lastUsed = time.Now()
		} else if time.Since(c.lastUsed) > emptyTime {
			c.life.Stop()
		}
		c.mu.Unlock()
	}
}

// Dismiss lets the clients read their last answers, and then hangs up on those that are left.
func (c *Clients) Dismiss() {
	defer c.hangUp()
	defer time.AfterFunc(lastAnswerTime, c.hangUp).Stop()
	c.serving.Wait()
}
