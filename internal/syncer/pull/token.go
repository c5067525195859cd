package pull

import (
	"context"
	"fmt"
	"time"

	"github.com/golang-jwt/jwt/v5"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/sluice-fleet/sluice/internal/kubeconfig"
	"github.com/sluice-fleet/sluice/internal/names"
	"github.com/sluice-fleet/sluice/internal/syncerpod"
)

const (
	// tokenKey is apart from the kubeconfig, so that to apply an old manifest again does not replace a good token.
	tokenKey = "token"

	// tokenLifetime is the most that config/rbac/syncer_policy.yaml allows.
	tokenLifetime = 30 * 24 * time.Hour
	// renewAfter leaves nearly all of that for an outage.
	renewAfter = 24 * time.Hour
)

// token is one of the target's ServiceAccount on the hub. Its times are the hub's, and zero if it does not tell them.
type token struct {
	value            string
	renewAt, expires time.Time
}

// parseToken does not verify it: the hub does.
func parseToken(value string) token {
	var claims jwt.RegisteredClaims
	if _, _, err := jwt.NewParser().ParseUnverified(value, &claims); err != nil || claims.IssuedAt == nil || claims.ExpiresAt == nil {
		return token{value: value}
	}
	// A hub may be set to issue shorter tokens than are asked for.
	lifetime := claims.ExpiresAt.Sub(claims.IssuedAt.Time)
	return token{value: value, renewAt: claims.IssuedAt.Add(min(renewAfter, lifetime/2)), expires: claims.ExpiresAt.Time}
}

func lastExpiry(tokens []token) (last time.Time) {
	for _, token := range tokens {
		if token.expires.After(last) {
			last = token.expires
		}
	}
	return last
}

// credentials is the Secret on the member that leads to the hub.
type credentials struct {
	secrets coreclient.SecretInterface
	name    string
}

// load returns a config without a token, and the tokens to try, in order.
func (c credentials) load(ctx context.Context) (_ *rest.Config, tokens []token, _ error) {
	secret, err := c.secrets.Get(ctx, c.name, metav1.GetOptions{})
	if err != nil {
		return nil, nil, c.explain(err)
	}
	config, err := kubeconfig.Parse(secret.Data[syncerpod.KubeconfigKey], false)
	if err != nil {
		return nil, nil, c.explain(fmt.Errorf("key %s: %w", syncerpod.KubeconfigKey, err))
	}
	if renewed := secret.Data[tokenKey]; len(renewed) > 0 {
		tokens = append(tokens, parseToken(string(renewed)))
	}
	first := parseToken(config.BearerToken)
	first.renewAt = time.Time{}
	config = rest.AnonymousClientConfig(config)
	config.QPS, config.UserAgent = -1, "sluice-syncer"
	return config, append(tokens, first), nil
}

func (c credentials) store(ctx context.Context, renewed token) error {
	secret, err := c.secrets.Get(ctx, c.name, metav1.GetOptions{})
	if err == nil && secret.Data != nil {
		secret.Data[tokenKey] = []byte(renewed.value)
		_, err = c.secrets.Update(ctx, secret, metav1.UpdateOptions{})
	}
	if err != nil {
		return c.explain(err)
	}
	return nil
}

func (c credentials) explain(err error) error {
	return fmt.Errorf("the Secret %s/%s: %w", names.MemberNamespace, c.name, err)
}

// renewIfDue returns when to call it next.
func (s *syncer) renewIfDue(ctx context.Context, c *connection) time.Time {
	if due := c.transport.token.Load().renewAt; s.hubClock.Now().Before(due) {
		return due
	}
	renewed, err := s.renew(ctx, c)
	if err != nil {
		log.FromContext(ctx).Info("Cannot renew the token for the hub", "cause", err.Error())
	} else {
		c.transport.token.Store(&renewed)
		log.FromContext(ctx).Info("Renewed the token for the hub", "expires", renewed.expires.UTC().Format(time.RFC3339))
	}
	return s.hubClock.Now().Add(c.interval)
}

// renew stores the token before it is used, so that the expiry which the hub shows holds after a restart.
func (s *syncer) renew(ctx context.Context, c *connection) (token, error) {
	core, err := coreclient.NewForConfigAndClient(c.config, c.httpClient)
	if err != nil {
		return token{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(tokenLifetime.Seconds()))}}
	if request, err = core.ServiceAccounts(s.Target.Namespace).CreateToken(ctx, names.Syncer(s.Target.Name), request, metav1.CreateOptions{}); err != nil {
		return token{}, err
	}
	renewed := parseToken(request.Status.Token)
	return renewed, s.credentials.store(ctx, renewed)
}
