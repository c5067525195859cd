// Package address decides which servers a user's URL may lead to. It goes by the address that is
// dialled, so neither a DNS answer nor a redirect gets round it.
package address

import (
	"crypto/tls"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"syscall"
	"time"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

const cure = "which needs the manager's --allow-insecure-addresses"

// metadataAddresses are those of cloud metadata services that are not link-local.
var metadataAddresses = []netip.Addr{netip.MustParseAddr("fd00:ec2::254"), netip.MustParseAddr("fd20:ce::254"), netip.MustParseAddr("100.100.100.200")}

// Policy refuses plain HTTP, and the addresses that only the manager's own pod or node can reach.
// Every refusal is a [conditions.Problem].
type Policy struct {
	// AllowInsecure refuses nothing.
	AllowInsecure bool
}

// CheckIP refuses a loopback, link-local or metadata address.
func (p Policy) CheckIP(ip netip.Addr) error {
	ip = ip.Unmap().WithZone("")
	if p.AllowInsecure || ip.IsGlobalUnicast() && !slices.Contains(metadataAddresses, ip) {
		return nil
	}
	return conditions.Problemf(fleetv1.ReasonAddressRefused, "%s is a loopback, link-local or metadata address, %s", ip, cure)
}

// CheckURL refuses what can be told before a name is resolved. Behind a proxy, that is all there is to check.
func (p Policy) CheckURL(target *url.URL) error {
	if target.Scheme != "https" && (target.Scheme != "http" || !p.AllowInsecure) {
		return conditions.Problemf(fleetv1.ReasonAddressRefused, "%s://%s is not HTTPS, %s", target.Scheme, target.Host, cure)
	}
	if ip, err := netip.ParseAddr(target.Hostname()); err == nil {
		return p.CheckIP(ip)
	}
	return nil
}

// Dialer returns one that checks each address before it connects.
func (p Policy) Dialer() *net.Dialer {
	return &net.Dialer{Timeout: 15 * time.Second, Control: func(_, address string, _ syscall.RawConn) error {
		dialled, err := netip.ParseAddrPort(address)
		if err != nil {
			return err
		}
		return p.CheckIP(dialled.Addr())
	}}
}

// Transport returns one that checks every request, and so every redirect. config may be nil.
func (p Policy) Transport(config *tls.Config) http.RoundTripper {
	return checkedTransport{p, &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: p.Dialer().DialContext, TLSClientConfig: config, ForceAttemptHTTP2: true, IdleConnTimeout: time.Minute,
	}}
}

type checkedTransport struct {
	policy Policy
	next   http.RoundTripper
}

func (t checkedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := t.policy.CheckURL(request.URL); err != nil {
		return nil, err
	}
	return t.next.RoundTrip(request)
}
