// Package sourcebuild reads a Placement's sources and builds their snapshot, in turns that bound the
// manager's memory. It stores nothing.
package sourcebuild

import (
	"context"
	"errors"
	"runtime/debug"
	"time"

	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/child"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/gzipped"
	"github.com/sluice-fleet/sluice/internal/helm"
	"github.com/sluice-fleet/sluice/internal/keylimit"
	"github.com/sluice-fleet/sluice/internal/manifest"
	"github.com/sluice-fleet/sluice/internal/snapshot"
	"github.com/sluice-fleet/sluice/internal/source"
	"github.com/sluice-fleet/sluice/internal/source/fetch"
)

// sizeClass is how Placements up to some size are read.
type sizeClass struct {
	limits manifest.Limits
	// timeout is for parsing and patching.
	timeout time.Duration
	// turns are taken by namespace.
	turns *keylimit.Fair
	// gcPercent, if set, replaces GOGC for a turn. Otherwise garbage would double what the objects take.
	// It is global, so only a class with one turn at a time may have it.
	gcPercent int
}

// errTooSlow means that a Placement took longer than its sizeClass allows.
var errTooSlow = errors.New("reading and patching the manifests takes too long; use fewer patches, or split the Placement")

// Builder is safe for concurrent use. A process has one.
type Builder struct {
	*fetch.Fetcher

	live         client.Reader
	children     *child.Pool
	cache        *manifest.Cache
	small, large sizeClass
	// wasLarge has the keys of the Placements whose last snapshot was.
	wasLarge *lru.Cache
}

// New returns a Builder that reads the hub through live.
func New(live client.Reader, fetcher *fetch.Fetcher, children *child.Pool) *Builder {
	return &Builder{
		Fetcher: fetcher, live: live, children: children, cache: manifest.NewCache(), wasLarge: lru.New(1000),
		small: sizeClass{manifest.Limits{Bytes: 512 << 10, Values: 50_000}, 2 * time.Second, keylimit.NewFair(8, 4), 0},
		large: sizeClass{manifest.MaxLimits, 2 * time.Minute, keylimit.NewFair(1, 1), 30},
	}
}

// Turn is the right to build one Placement.
type Turn struct {
	builder *Builder
	size    sizeClass
	process *child.Process
}

// InTurn calls work once it is the turn of a Placement's namespace. The size of a Placement is not known
// until it is read, so work is called again if it turns out to have become a large one.
func (b *Builder) InTurn(ctx context.Context, placement client.ObjectKey, work func(Turn) error) error {
	if _, wasLarge := b.wasLarge.Get(placement); !wasLarge {
		if err := b.inTurnOf(ctx, b.small, placement.Namespace, work); !errors.Is(err, manifest.ErrTooLarge) && !errors.Is(err, errTooSlow) {
			return err
		}
	}
	return b.inTurnOf(ctx, b.large, placement.Namespace, work)
}

func (b *Builder) inTurnOf(ctx context.Context, size sizeClass, namespace string, work func(Turn) error) error {
	release, err := size.turns.Acquire(ctx, namespace)
	if err != nil {
		return err
	}
	defer release()
	if size.gcPercent > 0 {
		defer debug.SetGCPercent(debug.SetGCPercent(size.gcPercent))
	}
	process := b.children.Process()
	defer process.Close()
	return work(Turn{b, size, process})
}

// Build builds the Placement's snapshot, and tries it for targets. fetched are its remote sources.
func (t Turn) Build(ctx context.Context, placement *fleetv1.Placement, fetched fetch.Result, targets []*fleetv1.SyncTarget) (input snapshot.Input, built snapshot.Built, _ error) {
	reader := source.Reader{Hub: t.builder.live, Builder: t.builder.Builder(fetched, t.process), Placement: placement, Limits: t.size.limits}
	all, err := reader.Read(ctx)
	if errors.Is(err, manifest.ErrTooLarge) {
		return input, built, invalidManifests(placement, err)
	} else if err != nil {
		return input, built, err
	}
	input = snapshot.Input{Placement: placement, Files: all.Files, Charts: all.Charts, Cache: t.builder.cache, Sources: all.Revisions, Targets: targets}
	if input.Newest, err = snapshot.Newest(ctx, t.builder.live, placement); err != nil {
		return input, built, err
	}
	building, cancel := context.WithTimeout(ctx, t.size.timeout)
	defer cancel()
	if built, err = snapshot.Build(building, t.size.limits, input); errors.Is(err, context.DeadlineExceeded) {
		err = errTooSlow
	}
	if err != nil {
		return input, built, invalidManifests(placement, err)
	}
	if key := client.ObjectKeyFromObject(placement); gzipped.Size(built.Content) > int64(t.builder.small.limits.Bytes) {
		t.builder.wasLarge.Add(key, nil)
	} else {
		t.builder.wasLarge.Remove(key)
	}
	return input, built, nil
}

// CheckValues refuses the values that one of the targets would get, if they do not fit a chart's schema.
func (t Turn) CheckValues(ctx context.Context, input snapshot.Input, built snapshot.Built) error {
	return helm.Check(ctx, t.process, built.Charts, &built.ResourceSnapshotSpec, input.Targets)
}

// invalidManifests returns a [conditions.Problem], with cause in its chain.
func invalidManifests(placement *fleetv1.Placement, cause error) error {
	return errors.Join(conditions.Problemf(fleetv1.ReasonInvalidManifests, "Placement %s: %v", placement.Name, cause), cause)
}
