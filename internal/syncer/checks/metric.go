package checks

import (
	"cmp"
	"context"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/address"
	"github.com/sluice-fleet/sluice/internal/check"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/credentials"
	"github.com/sluice-fleet/sluice/internal/keys"
)

// advanceMetric takes a sample if one is due, and returns when the next is.
func (r *Reconciler) advanceMetric(ctx context.Context, w *work) time.Duration {
	object, task := w.check, w.check.Spec.Metric
	last := lastSampleTime(&object.Status.Metric)
	if status := &object.Status.Metric; task.InitialDelay != nil && last.IsZero() && w.unreported == nil {
		status.StartTime = cmp.Or(status.StartTime, new(metav1.NewMicroTime(r.Clock.Now())))
		if left := task.InitialDelay.Duration - r.Clock.Since(status.StartTime.Time); left > 0 {
			r.setState(object, conditions.Unknown(fleetv1.ReasonSampling, "the first sample follows an initialDelay of %s", task.InitialDelay.Duration))
			return left
		}
	}
	if w.unreported == nil || w.unreported.ended.Equal(last) {
		// New credentials are tried at once. A time in the future is from a clock that has been set back.
		isSameSpec := object.Status.ObservedGeneration == object.Generation || check.Obstacle(object) == ""
		if since := r.Clock.Since(last); since >= 0 && since < task.Interval.Duration && isSameSpec {
			return task.Interval.Duration - since
		}
		w.unreported = r.takeSample(ctx, object)
	}
	r.setState(object, record(task, &object.Status.Metric, *w.unreported))
	return task.Interval.Duration
}

func (r *Reconciler) takeSample(ctx context.Context, object *fleetv1.Check) *sample {
	ctx, cancel := context.WithTimeout(ctx, check.SampleTimeout)
	defer cancel()
	task := object.Spec.Metric
	s := &sample{began: r.Clock.Now(), answers: make([]answer, len(task.Queries))}
	server, err := r.server(ctx, object)
	var group sync.WaitGroup
	for i, query := range task.Queries {
		if s.answers[i].err = err; err == nil {
			group.Go(func() { s.answers[i] = server.query(ctx, query.Query) })
		}
	}
	group.Wait()
	s.ended = r.Clock.Now().Truncate(time.Microsecond) // As the status keeps it.
	return s
}

// server returns the one that a Check names.
func (r *Reconciler) server(ctx context.Context, object *fleetv1.Check) (*server, error) {
	task := object.Spec.Metric
	if service := task.Service; service != nil {
		member, err := r.member()
		if err != nil {
			return nil, err
		}
		proxy, transport := member.ServiceProxy(service.Namespace, service.Name, service.Port)
		return &server{address: proxy.JoinPath(service.Path).String(), transport: transport, isProxy: true}, nil
	}
	login, err := r.credentials(ctx, object)
	if err != nil {
		return nil, err
	}
	config, err := login.TLSConfig()
	if err != nil {
		return nil, conditions.Problemf(fleetv1.ReasonWaitingForCredentials, "%v", err)
	}
	policy := address.Policy{AllowInsecure: object.Spec.AllowInsecureAddresses}
	return &server{address: task.Address, transport: policy.Transport(config), login: login}, nil
}

func (r *Reconciler) credentials(ctx context.Context, object *fleetv1.Check) (login credentials.HTTP, _ error) {
	ref := object.Spec.Metric.SecretRef
	switch {
	case ref == nil:
		return login, nil
	case object.Spec.Credentials == nil:
		return login, conditions.Problemf(fleetv1.ReasonWaitingForCredentials, "waiting for Secret %s on the hub", ref.Name)
	}
	key, err := keys.Get(ctx, r.Live, keys.OfTarget(object.Namespace, object.Spec.TargetName))
	if err == nil {
		login, err = check.DecryptCredentials(object.Spec.Credentials, key)
	}
	switch {
	case err != nil:
		return login, conditions.Problemf(fleetv1.ReasonWaitingForCredentials, "the credentials from Secret %s cannot be read: %v", ref.Name, err)
	case login == credentials.HTTP{}:
		return login, conditions.Problemf(fleetv1.ReasonWaitingForCredentials, "Secret %s has none of username, password, bearerToken, ca.crt and tls.crt", ref.Name)
	}
	return login, nil
}
