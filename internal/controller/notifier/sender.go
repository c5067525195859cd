package notifier

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/keylimit"
	"github.com/sluice-fleet/sluice/internal/kubeapi"
	"github.com/sluice-fleet/sluice/internal/notification"
	"github.com/sluice-fleet/sluice/internal/notification/webhook"
)

// SenderName is, in logs and metrics, the part of this controller that sends.
const SenderName = "notifier-sender"

const (
	firstRetry, lastRetry = time.Second, 5 * time.Minute
	// A worker mostly waits for a receiver. One namespace may have a tenth of them, and its other
	// Notifiers are tried again after busyRetry.
	senderWorkers = 100
	busyRetry     = time.Second
)

// sender sends each Notifier's messages one by one. It owns the conditions.
type sender struct {
	*Reconciler
	workers keylimit.PerKey
}

func newSender(r *Reconciler) *sender {
	return &sender{Reconciler: r, workers: keylimit.PerKey{Limit: senderWorkers / 10}}
}

func (s *sender) setupWithManager(mgr ctrl.Manager, options controller.Options) error {
	options.MaxConcurrentReconciles = senderWorkers
	hasWork := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		was, is := e.ObjectOld.(*fleetv1.Notifier), e.ObjectNew.(*fleetv1.Notifier)
		return was.Generation != is.Generation || was.UID != is.UID || !equality.Semantic.DeepEqual(was.Status.Pending, is.Status.Pending)
	}}
	return ctrl.NewControllerManagedBy(mgr).
		Named(SenderName).
		WithOptions(options).
		For(&fleetv1.Notifier{}, builder.WithPredicates(hasWork)).
		WatchesMetadata(&corev1.Secret{}, s.enqueueNotifiers(func(notifier *fleetv1.Notifier, secret client.Object) bool {
			return notifier.Spec.SecretRef.Name == secret.GetName()
		})).
		Complete(s)
}

// attempt is what one reconcile has done.
type attempt struct {
	// sent is the id of the message that the receiver has accepted, if any.
	sent  string
	ready conditions.State
	retry *fleetv1.NotifierRetry
}

// Reconcile sends a Notifier's oldest message, if it is time. It reads past the cache, which may still have one that was sent.
func (s *sender) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	release := s.workers.TryAcquire(req.Namespace)
	if release == nil {
		return ctrl.Result{RequeueAfter: busyRetry}, nil
	}
	defer release()
	notifier := &fleetv1.Notifier{}
	if err := s.Live.Get(ctx, req.NamespacedName, notifier); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	done, err := s.send(ctx, notifier)
	if problem, isProblem := conditions.FromProblem(err); isProblem {
		done.ready = problem
	} else if err != nil {
		return ctrl.Result{}, err
	}
	if ctx.Err() != nil {
		return ctrl.Result{}, nil // Being stopped is nothing to report about the receiver.
	}
	if err := s.writeStatus(ctx, notifier, done); err != nil || done.retry == nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	return ctrl.Result{RequeueAfter: max(done.retry.Time.Sub(s.Clock.Now()), time.Millisecond)}, nil
}

// send returns a [conditions.Problem] for a Secret that cannot be used, or a message that was not accepted.
func (s *sender) send(ctx context.Context, notifier *fleetv1.Notifier) (attempt, error) {
	status, secret := &notifier.Status, &corev1.Secret{}
	key := client.ObjectKey{Namespace: notifier.Namespace, Name: notifier.Spec.SecretRef.Name}
	if err := kubeapi.GetRequired(ctx, s.Live, key, secret, fleetv1.ReasonSecretNotFound); err != nil {
		return attempt{}, err
	}
	receiver, err := webhook.ReceiverIn(secret, s.Addresses)
	done := attempt{ready: conditions.True(fleetv1.ReasonReady, "")}
	if err != nil || len(status.Pending) == 0 {
		return done, err
	}
	var failures int64
	if last := status.Retry; last != nil && last.SecretVersion == secret.ResourceVersion && status.ObservedGeneration == notifier.Generation {
		if failures = last.Failures; s.Clock.Now().Before(last.Time.Time) {
			return attempt{ready: conditions.Get(status.Conditions, fleetv1.NotifierConditionReady), retry: last}, nil
		}
	}
	if err = receiver.Send(ctx, notifier, status.Pending[0], s.Clock.Now()); err == nil {
		done.sent = status.Pending[0].ID
		return done, nil
	}
	const maxDoublings = 20
	wait := max(min(firstRetry<<min(failures, maxDoublings), lastRetry), conditions.RetryAfter(err))
	done.retry = &fleetv1.NotifierRetry{Time: metav1.NewMicroTime(s.Clock.Now().Add(wait)), Failures: failures + 1, SecretVersion: secret.ResourceVersion}
	if len(status.Pending) >= notification.MaxPending {
		err = conditions.Prefix("no further message can wait", err)
	}
	return done, err
}

// writeStatus tries again after a conflict, since a lost write would send the message a second time.
func (s *sender) writeStatus(ctx context.Context, tried *fleetv1.Notifier, done attempt) error {
	notifier := tried
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		if notifier == nil {
			notifier = &fleetv1.Notifier{}
			if err := s.Live.Get(ctx, client.ObjectKeyFromObject(tried), notifier); err != nil || notifier.UID != tried.UID {
				return err
			}
		}
		defer func() { notifier = nil }()
		status, before := &notifier.Status, *notifier.Status.DeepCopy()
		status.ObservedGeneration, status.Retry = tried.Generation, done.retry
		conditions.For(&status.Conditions, tried.Generation, s.Clock.Now()).Set(fleetv1.NotifierConditionReady, done.ready)
		if done.sent != "" {
			status.Pending = slices.DeleteFunc(status.Pending, func(message fleetv1.Notification) bool { return message.ID == done.sent })
			status.LastSentTime = new(metav1.NewTime(s.Clock.Now()))
		}
		if equality.Semantic.DeepEqual(before, *status) {
			return nil
		}
		return s.Client.Status().Update(ctx, notifier)
	})
}
