package main

import (
	"context"
	"io"
	"net"
	"sync"
)

// cable carries a syncer's connections to its member, over loopback, and can be cut.
type cable struct {
	net.Listener

	mutex sync.Mutex
	// whole ends with the next cut.
	whole chan struct{}
	cuts  int
}

func newCable(ctx context.Context, member string) (*cable, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	c := &cable{Listener: listener, whole: make(chan struct{})}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go c.carry(ctx, near, member)
		}
	}()
	return c, nil
}

func (c *cable) carry(ctx context.Context, near net.Conn, member string) {
	defer near.Close()
	c.mutex.Lock()
	whole, cut := c.whole, c.cuts > 0
	c.mutex.Unlock()
	if cut {
		return
	}
	far, err := new(net.Dialer).DialContext(ctx, "tcp", member)
	if err != nil {
		return
	}
	defer far.Close()
	ended := make(chan struct{}, 2)
	for from, to := range map[net.Conn]net.Conn{near: far, far: near} {
		go func() {
			_, _ = io.Copy(to, from) // However it ends, both sides are closed.
			ended <- struct{}{}
		}()
	}
	select {
	case <-ended:
	case <-whole:
	}
}

// cut drops every connection, and refuses new ones until mend is called. Cuts may overlap.
func (c *cable) cut() (mend func()) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	close(c.whole)
	c.whole = make(chan struct{})
	c.cuts++
	return func() {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		c.cuts--
	}
}
