package manager

import (
	"crypto/tls"
	"errors"
	"flag"
	"fmt"
	"path/filepath"

	"sigs.k8s.io/controller-runtime/pkg/metrics/filters"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

// +kubebuilder:rbac:groups=authentication.k8s.io,resources=tokenreviews,verbs=create
// +kubebuilder:rbac:groups=authorization.k8s.io,resources=subjectaccessreviews,verbs=create

// MetricsOptions say how /metrics is served.
type MetricsOptions struct {
	Address string
	Secure  bool
	CertDir string
}

func (o *MetricsOptions) bindFlags(flags *flag.FlagSet) {
	flags.StringVar(&o.Address, "metrics-bind-address", "0", "Where to serve /metrics; 0 for nowhere.")
	flags.BoolVar(&o.Secure, "metrics-secure", true, "Serve metrics over HTTPS, and only to tokens that the hub lets get /metrics.")
	flags.StringVar(&o.CertDir, "metrics-cert-dir", "", "A folder with tls.crt and tls.key to serve them with. (default a self-signed certificate)")
}

// validate reads the certificate, since the server would sign its own in silence if it were missing.
func (o *MetricsOptions) validate() error {
	if o.CertDir == "" {
		return nil
	}
	if !o.Secure {
		return errors.New("--metrics-cert-dir has no use with --metrics-secure=false")
	}
	if _, err := tls.LoadX509KeyPair(filepath.Join(o.CertDir, "tls.crt"), filepath.Join(o.CertDir, "tls.key")); err != nil {
		return fmt.Errorf("--metrics-cert-dir: %w", err)
	}
	return nil
}

func (o *MetricsOptions) server() metricsserver.Options {
	server := metricsserver.Options{BindAddress: o.Address, SecureServing: o.Secure, CertDir: o.CertDir}
	if o.Secure {
		server.FilterProvider = filters.WithAuthenticationAndAuthorization
	}
	return server
}
