package controlplane

import (
	"errors"
	"net/url"
)

// RestartAPIServer stops the API server, and returns once a new one answers at the same address.
// etcd keeps running.
func (c *Cluster) RestartAPIServer() error {
	server := c.env.ControlPlane.APIServer
	if err := errors.Join(server.Stop(), c.supervisor.ForgetEnded()); err != nil {
		return err
	}
	return server.Start()
}

// Etcd is where the cluster's etcd answers, without TLS.
func (c *Cluster) Etcd() *url.URL { return c.env.ControlPlane.Etcd.URL }
