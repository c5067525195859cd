package controlplane

import (
	"errors"
	"net/url"
	"os"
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
	defer func() { err = server.Start() }()
	meanwhile()
	return nil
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
