package pull

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/heartbeat"
	"github.com/sluice-fleet/sluice/internal/names"
)

const dialTimeout = 10 * time.Second

// connection is a login that the hub has accepted. It lasts until a request does not get through.
type connection struct {
	config     *rest.Config
	transport  *transport
	httpClient *http.Client
	leases     coordinationclient.LeaseInterface
	// interval is the hub's for heartbeats.
	interval time.Duration
}

// disownedError says that the hub answers, and does not count on this syncer any more.
type disownedError struct{ error }

var errRevoked = errors.New("has revoked the token")

// dial logs in, and checks that this syncer may take the Lease. It reads the Secret each time, since registering again changes
// that. lost is called for each later request that does not get through.
func (s *syncer) dial(ctx context.Context, lost func(error)) (*connection, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	config, tokens, err := s.credentials.load(ctx)
	if err != nil {
		return nil, err
	}
	base, err := rest.TransportFor(config)
	if err != nil {
		return nil, s.credentials.explain(err)
	}
	c := &connection{config: config, transport: &transport{next: base, clock: s.hubClock, lost: func(error) {}}}
	// The transport would add the token to a request for any address.
	c.httpClient = &http.Client{Transport: c.transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	leases, err := coordinationclient.NewForConfigAndClient(config, c.httpClient)
	if err != nil {
		return nil, err
	}
	c.leases = leases.Leases(s.Target.Namespace)

	var lease *coordinationv1.Lease
	for _, token := range tokens {
		c.transport.token.Store(&token)
		if lease, err = c.leases.Get(ctx, names.Syncer(s.Target.Name), metav1.GetOptions{}); !apierrors.IsUnauthorized(err) {
			break
		}
	}
	if err != nil {
		c.transport.closeIdleConnections()
		return nil, s.explain(err, config.Host, tokens)
	}
	if c.interval, err = heartbeat.Admit(lease, s.cluster); err != nil {
		return nil, s.refused(ctx, c, lease, err)
	}
	c.transport.lost = lost
	return c, nil
}

// refused tells the hub why this syncer may not take the Lease.
func (s *syncer) refused(ctx context.Context, c *connection, lease *coordinationv1.Lease, cause error) error {
	refusal, _ := conditions.FromProblem(cause)
	if !heartbeat.IsForPull(lease) {
		return disownedError{cause}
	}
	if heartbeat.SetRefusal(lease, refusal, s.hubClock.Now()) {
		if _, err := c.leases.Update(ctx, lease, metav1.UpdateOptions{}); err != nil {
			log.FromContext(ctx).Info("Cannot tell the hub of the refusal yet", "cause", err.Error())
		}
	}
	if refusal.Reason == fleetv1.ReasonWrongCluster {
		return disownedError{cause}
	}
	return cause
}

// explain names the cause of a failed login, and its cure.
func (s *syncer) explain(err error, address string, tokens []token) error {
	_, isCertificateError := errors.AsType[*tls.CertificateVerificationError](err)
	switch expiry := lastExpiry(tokens); {
	case apierrors.IsUnauthorized(err) && !expiry.IsZero() && !s.hubClock.Now().Before(expiry):
		return fmt.Errorf("the token for the hub expired at %s; register the cluster again", expiry.UTC().Format(time.RFC3339))
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("the hub at %s %w, as it does when SyncTarget %s is deleted or leaves Pull mode; "+
			"register the cluster again, or remove this syncer", address, errRevoked, s.Target)
	case isCertificateError:
		return fmt.Errorf("the server at %s does not have the hub's certificate; if the hub's address or CA has changed, register the cluster again: %w", address, err)
	case apierrors.IsForbidden(err) || apierrors.IsNotFound(err):
		return fmt.Errorf("the hub at %s has no Lease for this syncer; see the status of SyncTarget %s there: %w", address, s.Target, err)
	}
	return fmt.Errorf("the hub at %s does not answer; if that is not its address, register the cluster again with --hub-address: %w", address, err)
}
