package main

import (
	"context"
	"io"
	"net"
	"sync"
)

// proxy carries a syncer's connections to its member, over loopback, and can be cut.
type proxy struct {
	net.Listener

	mutex sync.Mutex
	// connected ends with the next cut.
	connected   chan struct{}
	disconnects int
}

func newProxy(ctx context.Context, member string) (*proxy, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	c := &proxy{Listener: listener, connected: make(chan struct{})}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go c.forward(ctx, near, member)
		}
	}()
	return c, nil
}

func (p *proxy) forward(ctx context.Context, near net.Conn, member string) {
	defer near.Close()
	p.mutex.Lock()
	connected, disconnect := p.connected, p.disconnects > 0
	p.mutex.Unlock()
	if disconnect {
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
	case <-connected:
	}
}

// disconnect drops every connection, and refuses new ones until reconnect is called. Calls may overlap.
func (p *proxy) disconnect() (reconnect func()) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	close(p.connected)
	p.connected = make(chan struct{})
	p.disconnects++
	return func() {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		p.disconnects--
	}
}
