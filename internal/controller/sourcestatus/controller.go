// Package sourcestatus reads each Placement's sources when they change, and says in its status what
// they have. It takes no snapshot, and changes no cluster.
package sourcestatus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/automation"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/snapshot"
	"github.com/sluice-fleet/sluice/internal/source"
	"github.com/sluice-fleet/sluice/internal/source/fetch"
	"github.com/sluice-fleet/sluice/internal/sourcebuild"
)

const (
	// manualDelay lets a person's run, which often follows an edit at once, have its turn first.
	manualDelay = time.Second
	// refusalRetry is for a quota or a policy, whose change no watch sees.
	refusalRetry = 15 * time.Second
)

// +kubebuilder:rbac:groups=fleet.sluice.dev,resources=placements;updateruns;synctargets,verbs=get;list;watch
// +kubebuilder:rbac:groups=fleet.sluice.dev,resources=placements/status,verbs=update
// +kubebuilder:rbac:groups=fleet.sluice.dev,resources=resourcesnapshots,verbs=get;list
// +kubebuilder:rbac:groups="",resources=configmaps,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;list;watch;create

// Reconciler reconciles the part of a Placement's status that is about its sources.
type Reconciler struct {
	// Client reads from the cache, and Live from the API server.
	Client  client.Client
	Live    client.Reader
	Builder *sourcebuild.Builder
	Clock   clock.PassiveClock

	// readings has each Placement's last *reading.
	readings sync.Map
}

// reading is what some version of a Placement's sources has.
type reading struct {
	// inputs identifies that version.
	inputs  string
	fetched fetch.Result
	// notBefore is when it may be built. ready is absent until it is.
	notBefore time.Time
	ready     conditions.State
	content   *fleetv1.SourceContent
	sources   []fleetv1.SourceRevision
}

// Reconcile fetches what is due, builds what has changed, and comes back when the next answer is too old.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	placement := &fleetv1.Placement{}
	if err := r.Client.Get(ctx, req.NamespacedName, placement); err != nil || !placement.DeletionTimestamp.IsZero() {
		r.readings.Delete(req)
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	stored, _ := r.readings.LoadOrStore(req, &reading{})
	last := stored.(*reading)
	fetched, err := r.fetch(ctx, placement, last.fetched)
	if problem, isProblem := conditions.FromProblem(err); isProblem {
		return r.requeueAt(fetched.Expiry), r.writeStatus(ctx, placement, &reading{ready: problem})
	} else if err != nil {
		return ctrl.Result{}, err
	}

	if inputs := r.inputsOf(ctx, placement, fetched); inputs != last.inputs {
		if *last = (reading{inputs: inputs, fetched: fetched}); !automation.MakesRuns(&placement.Spec) {
			last.notBefore = r.Clock.Now().Add(manualDelay)
		}
	}
	if r.Clock.Now().Before(last.notBefore) {
		return r.requeueAt(last.notBefore), nil
	}
	if !last.ready.IsTrue() {
		if err := r.build(ctx, placement, last); err != nil {
			last.fetched, last.inputs = fetch.Result{}, "" // Its content may have left the Fetcher's memory.
			return ctrl.Result{}, err
		}
	}
	if last.ready.Reason == fleetv1.ReasonSnapshotRefused {
		fetched.Expiry = r.Clock.Now().Add(refusalRetry)
	}
	return r.requeueAt(fetched.Expiry), r.writeStatus(ctx, placement, last)
}

// fetch does not blame an edit on an earlier answer: people push a tag, and name it at once.
func (r *Reconciler) fetch(ctx context.Context, placement *fleetv1.Placement, known fetch.Result) (fetch.Result, error) {
	fetched, err := r.Builder.Fetch(ctx, placement, fetch.Options{Known: known})
	isEdited := !conditions.GetAt(placement.Status.Conditions, fleetv1.PlacementConditionSourcesReady, placement.Generation).IsPresent()
	if problem, _ := conditions.FromProblem(err); isEdited && problem.Reason == fleetv1.ReasonSourceNotFound {
		return r.Builder.Fetch(ctx, placement, fetch.Options{Known: known, MaxAge: new(time.Duration)})
	}
	return fetched, err
}

func (r *Reconciler) requeueAt(at time.Time) ctrl.Result {
	if at.IsZero() {
		return ctrl.Result{}
	}
	return ctrl.Result{RequeueAfter: max(at.Sub(r.Clock.Now()), time.Millisecond)}
}

// inputsOf changes whenever the content may have. An object that the cache lacks counts as missing.
func (r *Reconciler) inputsOf(ctx context.Context, placement *fleetv1.Placement, fetched fetch.Result) string {
	var inputs strings.Builder
	fmt.Fprint(&inputs, placement.UID, placement.Generation, fetched.Revisions())
	add := func(kind string, names sets.Set[string]) {
		for _, name := range sets.List(names) {
			object := &metav1.PartialObjectMetadata{}
			object.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind(kind))
			err := r.Client.Get(ctx, client.ObjectKey{Namespace: placement.Namespace, Name: name}, object)
			fmt.Fprint(&inputs, " ", object.ResourceVersion, err == nil)
		}
	}
	add("ConfigMap", source.ConfigMapNames(placement.Spec.Sources))
	add("Secret", source.SecretNames(placement.Spec.Sources))
	return inputs.String()
}

// build fills in a reading. It returns only errors that a retry may cure.
func (r *Reconciler) build(ctx context.Context, placement *fleetv1.Placement, into *reading) error {
	targets, err := r.targetsFor(ctx, placement)
	if err != nil {
		return err
	}
	err = r.Builder.InTurn(ctx, client.ObjectKeyFromObject(placement), func(turn sourcebuild.Turn) error {
		_, built, err := turn.Build(ctx, placement, into.fetched, targets)
		if err == nil {
			into.content, into.sources = &fleetv1.SourceContent{Variables: built.Variables, Overrides: built.Overrides}, built.Sources
			into.content.Digest, err = snapshot.DigestOf(ctx, r.Live, r.Client, placement, built)
		}
		return err
	})
	if into.ready, _ = conditions.FromProblem(err); err == nil {
		into.ready = conditions.True(fleetv1.ReasonFetched, "read %s", conditions.Count(len(placement.Spec.Sources), "source"))
	} else if !into.ready.IsPresent() || ctx.Err() != nil {
		return errors.Join(err, ctx.Err())
	}
	return nil
}

// targetsFor returns those that the overrides are tried for, since the snapshot's format may depend on them.
func (r *Reconciler) targetsFor(ctx context.Context, placement *fleetv1.Placement) (targets []*fleetv1.SyncTarget, _ error) {
	selector, err := placement.Spec.TargetSelector.AsSelector()
	if err != nil || len(placement.Spec.Overrides) == 0 {
		return nil, nil //nolint:nilerr // UpToDate says what is wrong with the selector.
	}
	list := &fleetv1.SyncTargetList{}
	err = r.Client.List(ctx, list, client.InNamespace(placement.Namespace), client.UnsafeDisableDeepCopy)
	for i := range list.Items {
		if selector.Matches(labels.Set(list.Items[i].Labels)) {
			targets = append(targets, &list.Items[i])
		}
	}
	slices.SortFunc(targets, func(a, b *fleetv1.SyncTarget) int { return strings.Compare(a.Name, b.Name) })
	return targets, err
}

// writeStatus is a locked write, because the same status records the runs' lock.
func (r *Reconciler) writeStatus(ctx context.Context, readFor *fleetv1.Placement, read *reading) error {
	backoff := wait.Backoff{Duration: 10 * time.Millisecond, Factor: 2, Steps: 8}
	return client.IgnoreNotFound(retry.RetryOnConflict(backoff, func() error {
		placement := &fleetv1.Placement{}
		if err := r.Client.Get(ctx, client.ObjectKeyFromObject(readFor), placement); err != nil || placement.UID != readFor.UID || placement.Generation != readFor.Generation {
			return err
		}
		status, before := &placement.Status, placement.Status.DeepCopy()
		conditions.For(&status.Conditions, placement.Generation, r.Clock.Now()).Set(fleetv1.PlacementConditionSourcesReady, read.ready)
		if read.ready.IsTrue() {
			status.Content, status.Sources = read.content.DeepCopy(), slices.Clone(read.sources)
		}
		if status.Version = snapshot.VersionOf(placement, status.Sources); equality.Semantic.DeepEqual(before, status) {
			return nil
		}
		return r.Client.Status().Update(ctx, placement)
	}))
}
