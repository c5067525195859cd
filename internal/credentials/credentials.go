// Package credentials reads, from a user's Secret, what it takes to talk to an HTTP server.
package credentials

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// HTTP are credentials, any of which may be empty. Checks store them as JSON.
type HTTP struct {
	Username    string `json:"username,omitempty"`
	Password    string `json:"password,omitempty"`
	BearerToken string `json:"bearerToken,omitempty"`
	CA          string `json:"ca,omitempty"`
	Certificate string `json:"certificate,omitempty"`
	Key         string `json:"key,omitempty"`
}

// Value returns one of a Secret's. One that came from a file has a line break at its end, and may have a byte order mark.
func Value(secret *corev1.Secret, key string) string {
	return strings.TrimRight(strings.TrimPrefix(string(secret.Data[key]), "\ufeff"), "\r\n")
}

// In reads a Secret, with the keys that Flux uses too.
func In(secret *corev1.Secret) HTTP {
	return HTTP{
		Username: Value(secret, corev1.BasicAuthUsernameKey), Password: Value(secret, corev1.BasicAuthPasswordKey), BearerToken: Value(secret, "bearerToken"),
		CA: cmp.Or(Value(secret, "ca.crt"), Value(secret, "caFile")), Certificate: Value(secret, corev1.TLSCertKey), Key: Value(secret, corev1.TLSPrivateKeyKey),
	}
}

// TLSConfig has the CA and the client's certificate.
func (c HTTP) TLSConfig() (*tls.Config, error) {
	config := &tls.Config{}
	if c.CA != "" {
		// With the system's, since a registry may redirect to a public store.
		config.RootCAs, _ = x509.SystemCertPool()
		if config.RootCAs = cmp.Or(config.RootCAs, x509.NewCertPool()); !config.RootCAs.AppendCertsFromPEM([]byte(c.CA)) {
			return nil, errors.New("the Secret's ca.crt has no certificate in PEM")
		}
	}
	if c.Certificate != "" || c.Key != "" {
		pair, err := tls.X509KeyPair([]byte(c.Certificate), []byte(c.Key))
		if err != nil {
			return nil, fmt.Errorf("the Secret's tls.crt and tls.key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// Authorize adds the token, or else the password, to a request.
func (c HTTP) Authorize(request *http.Request) {
	if c.BearerToken != "" {
		request.Header.Set("Authorization", "Bearer "+c.BearerToken)
	} else if c.Username != "" || c.Password != "" {
		request.SetBasicAuth(c.Username, c.Password)
	}
}
