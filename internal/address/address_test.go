package address_test

import (
	"net/netip"
	"net/url"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/sluice-fleet/sluice/internal/address"
)

// Nothing here is dialled.
func TestCheckIP(t *testing.T) {
	g := NewWithT(t)
	for _, refused := range []string{"127.0.0.1", "127.9.9.9", "::1", "0.0.0.0", "::", "169.254.169.254", "::ffff:169.254.169.254", "fe80::1%eth0", "fd00:ec2::254", "100.100.100.200", "224.0.0.1"} {
		g.Expect(address.Policy{}.CheckIP(netip.MustParseAddr(refused))).To(MatchError(ContainSubstring("--allow-insecure-addresses")), refused)
		g.Expect(address.Policy{AllowInsecure: true}.CheckIP(netip.MustParseAddr(refused))).To(Succeed())
	}
	for _, allowed := range []string{"192.0.2.1", "10.0.0.1", "2001:db8::1", "fd12::1"} {
		g.Expect(address.Policy{}.CheckIP(netip.MustParseAddr(allowed))).To(Succeed())
	}
}

func TestCheckURL(t *testing.T) {
	g := NewWithT(t)
	for text, allowed := range map[string]bool{"https://example.com": true, "http://example.com": false, "https://[::1]:8443": false, "file:///etc/passwd": false} {
		parsed, err := url.Parse(text)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(address.Policy{}.CheckURL(parsed) == nil).To(Equal(allowed), text)
	}
}
