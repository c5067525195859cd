package remote

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/transport"
	gitssh "github.com/go-git/go-git/v5/plumbing/transport/ssh"
	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"
	"golang.org/x/net/proxy"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

// checkedDialer is the scheme of a proxy that is none: go-git has no other way to take a dialer.
const checkedDialer = "checked"

func (c *connection) sshSession(endpoint *transport.Endpoint) (transport.UploadPackSession, error) {
	if c.Credentials.Identity == "" || c.Credentials.KnownHosts == "" {
		return nil, unauthorized("SSH needs a secretRef with identity and known_hosts")
	}
	keys, err := gitssh.NewPublicKeys(cmp.Or(endpoint.User, "git"), []byte(c.Credentials.Identity+"\n"), c.Credentials.Password)
	if err != nil {
		return nil, unauthorized("the Secret's identity is no private key, or its password does not decrypt it")
	}
	known, err := parseKnownHosts(c.Credentials.KnownHosts)
	if err != nil {
		return nil, conditions.Problemf(fleetv1.ReasonUnknownHostKey, "the Secret's known_hosts is malformed; fill it with ssh-keyscan")
	}
	host := net.JoinHostPort(strings.Trim(endpoint.Host, "[]"), strconv.Itoa(cmp.Or(endpoint.Port, gitssh.DefaultPort)))
	// Otherwise the server may pick a type of key that is not the known one.
	keys.HostKeyAlgorithms = known.HostKeyAlgorithms(host)
	keys.HostKeyCallback = func(name string, remote net.Addr, key ssh.PublicKey) error {
		if known(name, remote, key) == nil {
			return nil
		}
		return conditions.Problemf(fleetv1.ReasonUnknownHostKey, "%s has the %s host key %s, which is not in the Secret's known_hosts; if it is the right one, add it",
			host, key.Type(), ssh.FingerprintSHA256(key))
	}

	gitssh.DefaultSSHConfig = nil // It would read files.
	proxy.RegisterDialerType(checkedDialer, func(*url.URL, proxy.Dialer) (proxy.Dialer, error) { return c.Addresses.Dialer(), nil })
	endpoint.Proxy.URL = checkedDialer + "://direct"
	session, err := gitssh.NewClient(nil).NewUploadPackSession(endpoint, keys)
	switch {
	case err == nil:
		return session, nil
	case strings.Contains(err.Error(), "unable to authenticate"):
		return nil, unauthorized("%s does not accept the Secret's identity for the user %s", host, keys.User)
	case strings.Contains(err.Error(), "no common algorithm for host key"):
		return nil, conditions.Problemf(fleetv1.ReasonUnknownHostKey, "%s has no host key of a type that the Secret's known_hosts has for it", host)
	}
	return nil, unreachable(err)
}

// parseKnownHosts uses a pipe, since the library reads only files, and the pod can write none.
func parseKnownHosts(text string) (knownhosts.HostKeyCallback, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	go func() {
		defer writer.Close()
		_, _ = writer.WriteString(text) // The reader finds out.
	}()
	return knownhosts.New(fmt.Sprintf("/dev/fd/%d", reader.Fd()))
}
