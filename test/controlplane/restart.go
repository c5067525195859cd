package controlplane

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"syscall"
)

// RestartAPIServer stops the API server, and returns once a new one answers at the same address.
// etcd keeps running.
func (c *Cluster) RestartAPIServer() error { return c.WithoutAPIServer(func() {}) }

// WithoutAPIServer is RestartAPIServer, with a call in between. The server comes back even if that panics, as a failed spec does.
func (c *Cluster) WithoutAPIServer(meanwhile func()) (err error) {
	server := c.env.ControlPlane.APIServer
	if err := errors.Join(server.Stop(), c.supervisor.ForgetEnded()); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Start()) }()
	socket, err := reserve(net.JoinHostPort(server.Address, server.Port))
	if err != nil {
		return err
	}
	meanwhile()
	return socket.Close()
}

// reserve keeps an address from being given to another process. It does not listen, so connections are refused.
func reserve(address string) (*os.File, error) {
	parsed, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, err
	}
	// A child that inherited the socket would keep the address.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, err
	}
	syscall.CloseOnExec(fd)
	socket := os.NewFile(uintptr(fd), address)
	if err := errors.Join(
		syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1),
		syscall.Bind(fd, &syscall.SockaddrInet4{Addr: parsed.Addr().As4(), Port: int(parsed.Port())}),
	); err != nil {
		return nil, errors.Join(fmt.Errorf("reserving %s: %w", address, err), socket.Close())
	}
	return socket, nil
}

// BackUp copies etcd's data to an empty folder. The cluster is down meanwhile.
func (c *Cluster) BackUp(to string) error {
	return c.whileStopped(func(data string) error { return os.CopyFS(to, os.DirFS(data)) })
}

// Restore replaces etcd's data with a backup, so that resource versions go backwards.
func (c *Cluster) Restore(from string) error {
	return c.whileStopped(func(data string) error { return errors.Join(os.RemoveAll(data), os.CopyFS(data, os.DirFS(from))) })
}

func (c *Cluster) whileStopped(change func(data string) error) error {
	server, etcd := c.env.ControlPlane.APIServer, c.env.ControlPlane.Etcd
	if err := errors.Join(server.Stop(), etcd.Stop(), c.supervisor.ForgetEnded()); err != nil {
		return err
	}
	return errors.Join(change(etcd.DataDir), etcd.Start(), server.Start())
}

// Etcd is where the cluster's etcd answers, without TLS.
func (c *Cluster) Etcd() *url.URL { return c.env.ControlPlane.Etcd.URL }
