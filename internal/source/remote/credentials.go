package remote

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"github.com/sluice-fleet/sluice/internal/credentials"
)

// Credentials are what a source's Secret has. Any may be empty.
type Credentials struct {
	credentials.HTTP
	DockerConfig string
	// Identity is a private key for SSH. Password then decrypts it, if it needs that.
	Identity, KnownHosts string
}

// CredentialsIn reads a Secret, with the keys that Flux uses too.
func CredentialsIn(secret *corev1.Secret) (Credentials, error) {
	value := func(key string) string { return credentials.Value(secret, key) }
	found := Credentials{
		HTTP: credentials.In(secret), DockerConfig: value(corev1.DockerConfigJsonKey),
		Identity: cmp.Or(value("identity"), value(corev1.SSHAuthPrivateKey)), KnownHosts: value("known_hosts"),
	}
	if found == (Credentials{}) {
		return found, unauthorized("Secret %s has none of username, password, bearerToken, .dockerconfigjson, identity, known_hosts, ca.crt and tls.crt", secret.Name)
	}
	return found, nil
}
