package member

import (
	"errors"
	"net/http"

	"k8s.io/client-go/rest"
)

var errLeaseNotHeld = errors.New("the syncer does not hold its Lease")

// GuardWrites returns a config that sends only reads unless mayWrite is true. A process that was frozen may
// have been replaced, and would otherwise write before it has found that out.
func GuardWrites(config *rest.Config, mayWrite func() bool) *rest.Config {
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return guard{next, mayWrite} })
	return config
}

type guard struct {
	next     http.RoundTripper
	mayWrite func() bool
}

func (g guard) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet && !g.mayWrite() {
		return nil, errLeaseNotHeld
	}
	return g.next.RoundTrip(request)
}

// WrappedRoundTripper lets client-go cancel requests, and close connections.
func (g guard) WrappedRoundTripper() http.RoundTripper { return g.next }
