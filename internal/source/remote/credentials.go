package remote

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Credentials are what a source's Secret has. Any may be empty.
type Credentials struct {
	Username, Password, BearerToken string
	DockerConfig                    string
	// Identity is a private key for SSH. Password then decrypts it, if it needs that.
	Identity, KnownHosts string
	CA, Certificate, Key string
}

// CredentialsIn reads a Secret, with the keys that Flux uses too.
func CredentialsIn(secret *corev1.Secret) (Credentials, error) {
	// A value that came from a file has a line break at its end, and may have a byte order mark.
	value := func(key string) string {
		return strings.TrimRight(strings.TrimPrefix(string(secret.Data[key]), "\ufeff"), "\r\n")
	}
	credentials := Credentials{
		Username: value(corev1.BasicAuthUsernameKey), Password: value(corev1.BasicAuthPasswordKey), BearerToken: value("bearerToken"),
		DockerConfig: value(corev1.DockerConfigJsonKey), Identity: cmp.Or(value("identity"), value(corev1.SSHAuthPrivateKey)), KnownHosts: value("known_hosts"),
		CA: cmp.Or(value("ca.crt"), value("caFile")), Certificate: value(corev1.TLSCertKey), Key: value(corev1.TLSPrivateKeyKey),
	}
	if credentials == (Credentials{}) {
		return credentials, unauthorized("Secret %s has none of username, password, bearerToken, .dockerconfigjson, identity, known_hosts, ca.crt and tls.crt", secret.Name)
	}
	return credentials, nil
}

func (c Credentials) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{}
	if c.CA != "" {
		// With the system's, since a registry may redirect to a public store.
		config.RootCAs, _ = x509.SystemCertPool()
		if config.RootCAs = cmp.Or(config.RootCAs, x509.NewCertPool()); !config.RootCAs.AppendCertsFromPEM([]byte(c.CA)) {
			return nil, unauthorized("the Secret's ca.crt has no certificate in PEM")
		}
	}
	if c.Certificate != "" || c.Key != "" {
		pair, err := tls.X509KeyPair([]byte(c.Certificate), []byte(c.Key))
		if err != nil {
			return nil, unauthorized("the Secret's tls.crt and tls.key: %v", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func (c Credentials) authorize(request *http.Request) {
	if c.BearerToken != "" {
		request.Header.Set("Authorization", "Bearer "+c.BearerToken)
	} else if c.Username != "" || c.Password != "" {
		request.SetBasicAuth(c.Username, c.Password)
	}
}
