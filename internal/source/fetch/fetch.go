// Package fetch gets Placements' remote sources for the manager. It decides when a server is asked,
// shares each answer among the Placements that have the same credentials, and leaves the work to children.
package fetch

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice-fleet/sluice/internal/source"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/address"
	"github.com/sluice-fleet/sluice/internal/child"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/keylimit"
	"github.com/sluice-fleet/sluice/internal/manifest"
	"github.com/sluice-fleet/sluice/internal/source/remote"
	"github.com/sluice-fleet/sluice/internal/source/tree"
)

const (
	defaultInterval = time.Minute

	// A server that hangs holds a slot until its deadline, so neither it nor its namespace may have them all.
	slots, slotsPerNamespace, slotsPerHost = 32, 12, 4

	listingBytes, downloadBytes, contentBytes = 32 << 20, remote.MaxDownloadBytes, 3 * manifest.MaxTextBytes
)

// ErrEvicted means that other sources have pushed a fetched one out of memory. Fetch it again.
var ErrEvicted = errors.New("a fetched source is no longer in memory")

// Fetcher is safe for concurrent use.
type Fetcher struct {
	hub       client.Reader
	children  *child.Pool
	addresses address.Policy
	clock     clock.PassiveClock

	hosts      keylimit.PerKey
	namespaces *keylimit.Fair

	listings  *cache[remote.Listing]
	downloads *cache[[]tree.Archive]
	contents  *cache[source.Content]
}

// New returns a Fetcher that reads credentials from hub.
func New(hub client.Reader, children *child.Pool, addresses address.Policy, clock clock.PassiveClock) *Fetcher {
	return &Fetcher{
		hub: hub, children: children, addresses: addresses, clock: clock,
		hosts: keylimit.PerKey{Limit: slotsPerHost}, namespaces: keylimit.NewFair(slots, slotsPerNamespace),
		listings: newCache[remote.Listing](listingBytes), downloads: newCache[[]tree.Archive](downloadBytes), contents: newCache[source.Content](contentBytes),
	}
}

// Options say what may be used again.
type Options struct {
	// MaxAge, if set, is how old a server's answer may be, where that is less than the source's interval.
	MaxAge *time.Duration
	// Known is an earlier Result. A source that is unchanged since is not built, so only its revision can be used.
	Known Result
}

// Result says what a Placement's remote sources were. It is small: their content is in the Fetcher.
type Result struct {
	// Expiry is when the first of the servers' answers is too old. It is set also with an error.
	Expiry time.Time
	pins   map[int]pin
}

type pin struct {
	// key is that of the content.
	key      string
	revision fleetv1.SourceRevision
}

// Revisions returns those of the remote sources, in order.
func (r Result) Revisions() (revisions []fleetv1.SourceRevision) {
	for _, index := range slices.Sorted(maps.Keys(r.pins)) {
		revisions = append(revisions, r.pins[index].revision)
	}
	return revisions
}

// Fetch finds what each remote source is now, and builds it. An error about a source is a [conditions.Problem].
func (f *Fetcher) Fetch(ctx context.Context, placement *fleetv1.Placement, options Options) (Result, error) {
	fetched, start, size := Result{pins: map[int]pin{}}, f.clock.Now(), 0
	for i, spec := range placement.Spec.Sources {
		fetchOptions := source.FetchOptions(spec)
		if fetchOptions == nil {
			continue
		}
		maxAge := ptr.Deref(fetchOptions.Interval, metav1.Duration{Duration: defaultInterval}).Duration
		a := &attempt{Fetcher: f, namespace: placement.Namespace, spec: spec, start: start, maxAge: min(maxAge, ptr.Deref(options.MaxAge, maxAge)), process: f.children.Process()}
		found, bytes, err := a.run(ctx, options.Known.pins[i])
		a.process.Close()
		if fetched.Expiry.IsZero() || a.expiry.Before(fetched.Expiry) {
			fetched.Expiry = a.expiry
		}
		if size += bytes; err == nil && size > manifest.MaxTextBytes {
			err = conditions.Problemf(fleetv1.ReasonInvalidSource, "it takes the sources past the limit of %s", conditions.Size(manifest.MaxTextBytes))
		}
		if err != nil {
			return fetched, conditions.Prefix(fmt.Sprintf("sources[%d], %s", i, a.server.URL), err)
		}
		found.revision.Index = int32(i)
		fetched.pins[i] = found
	}
	return fetched, nil
}

// Builder gives a [source.Reader] the content of a Result. It unpacks charts in process.
func (f *Fetcher) Builder(fetched Result, process *child.Process) source.Builder {
	return builder{f, fetched, process}
}

type builder struct {
	*Fetcher
	fetched Result
	process *child.Process
}

func (b builder) Fetched(index int) (source.Content, error) {
	pinned := b.fetched.pins[index]
	stored, found := b.contents.Get(pinned.key)
	if !found || stored.err != nil {
		return source.Content{}, ErrEvicted
	}
	content := stored.value
	content.Files, content.Revision = slices.Clone(content.Files), pinned.revision
	for i := range content.Files {
		content.Files[i].Origin = fmt.Sprintf("sources[%d], %s", index, content.Files[i].Origin)
	}
	return content, nil
}

func (b builder) Unpack(ctx context.Context, packaged []byte, valuesPaths []string) (source.Content, error) {
	digest := fmt.Sprintf("sha256:%x", sha256.Sum256(packaged))
	built := b.contents.get(ctx, keyOf(digest, valuesPaths), func(stored result[source.Content]) bool { return stored.err == nil }, func(source.Content) result[source.Content] {
		content, err := tree.BuildTask.Call(ctx, b.process, tree.Request{Archives: []tree.Archive{{Format: tree.Chart, Data: packaged}}, ValuesPaths: valuesPaths}, nil)
		if err == nil && content.Chart == nil {
			err = conditions.Problemf(fleetv1.ReasonInvalidSource, "the archive has no Chart.yaml")
		}
		if err != nil {
			return result[source.Content]{err: explainLimit(err, fleetv1.ReasonInvalidSource)}
		}
		content.Revision = fleetv1.SourceRevision{Revision: digest, Version: versionOf(content, "", digest)}
		return result[source.Content]{value: content, bytes: content.Size()}
	})
	return built.value, built.err
}
