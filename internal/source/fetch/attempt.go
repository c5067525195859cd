package fetch

import (
	"context"
	"crypto/sha256"
	"fmt"
	"regexp"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice-fleet/sluice/internal/source"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/child"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/kubeapi"
	"github.com/sluice-fleet/sluice/internal/source/remote"
	"github.com/sluice-fleet/sluice/internal/source/tree"
)

// maxFailureAge makes a mended source clear soon, however long its interval is.
const maxFailureAge = time.Minute

// attempt is the fetching of one source.
type attempt struct {
	*Fetcher
	namespace string
	spec      fleetv1.Source
	// An answer is fresh if it was asked for within maxAge of start.
	start   time.Time
	maxAge  time.Duration
	process *child.Process

	server remote.Server
	// expiry is when the first of the answers that were used is too old.
	expiry time.Time
}

// run returns the source's pin, and the size of its content.
func (a *attempt) run(ctx context.Context, known pin) (_ pin, bytes int, err error) {
	a.server, a.expiry = serverOf(a.spec), a.start.Add(a.maxAge)
	if err := a.readCredentials(ctx); err != nil {
		return pin{}, 0, err
	}
	wanted, err := a.resolve(ctx)
	if err != nil {
		return pin{}, 0, err
	}
	download := remote.DownloadRequest{Server: a.server, Entry: wanted.entry}
	request := tree.Request{Path: wanted.path, ValuesPaths: source.ValuesPaths(a.spec)}
	key := keyOf(download, request, wanted.tag)
	if key == known.key {
		return known, 0, nil
	}
	built := use(ctx, a, a.contents, key, true, func(source.Content) (content source.Content, bytes int, err error) {
		if request.Archives, err = a.download(ctx, download); err != nil {
			return content, 0, err
		}
		if content, err = call(ctx, a, tree.BuildTask, request, fleetv1.ReasonInvalidSource); err != nil {
			return content, 0, conditions.Prefix("at "+versionOf(content, wanted.tag, wanted.entry.Revision), err)
		}
		revision := wanted.entry.Revision
		if revision == "" {
			revision = fmt.Sprintf("sha256:%x", sha256.Sum256(request.Archives[0].Data))
		}
		content.Revision = fleetv1.SourceRevision{URL: a.server.URL, Revision: revision, Version: versionOf(content, wanted.tag, revision)}
		return content, content.Size(), nil
	})
	if built.err == nil && a.spec.Chart != nil && built.value.Chart == nil {
		built.err = conditions.Problemf(fleetv1.ReasonInvalidSource, "%s is no chart; use an oci source for it", wanted.tag)
	}
	return pin{key, built.value.Revision}, built.value.Size(), built.err
}

func (a *attempt) readCredentials(ctx context.Context) (err error) {
	a.server.Addresses = a.addresses
	ref, secret := source.FetchOptions(a.spec).SecretRef, &corev1.Secret{}
	if ref == nil {
		return nil
	}
	if err := kubeapi.GetRequired(ctx, a.hub, client.ObjectKey{Namespace: a.namespace, Name: ref.Name}, secret, fleetv1.ReasonSourceNotFound); err != nil {
		return err
	}
	a.server.Credentials, err = remote.CredentialsIn(secret)
	return err
}

// list returns the entries of the repository or, for a registry, of one tag.
func (a *attempt) list(ctx context.Context, tag string) (map[string]remote.Entry, error) {
	listed := use(ctx, a, a.listings, keyOf(a.server, tag), false, func(last remote.Listing) (_ remote.Listing, bytes int, _ error) {
		listing, err := call(ctx, a, remote.ListTask, remote.ListRequest{Server: a.server, Tag: tag, Known: last.Validators}, fleetv1.ReasonSourceUnreachable)
		if err != nil || listing.IsUnchanged {
			listing = last
		}
		const entryOverhead = 100
		for name, entry := range listing.Entries {
			bytes += entryOverhead + len(name) + len(entry.Revision) + len(entry.URL) + len(entry.Created)
		}
		return listing, bytes, err
	})
	return listed.value.Entries, listed.err
}

func (a *attempt) download(ctx context.Context, request remote.DownloadRequest) ([]tree.Archive, error) {
	downloaded := use(ctx, a, a.downloads, keyOf(request), true, func([]tree.Archive) (_ []tree.Archive, bytes int, _ error) {
		archives, err := call(ctx, a, remote.DownloadTask, request, fleetv1.ReasonSourceUnreachable)
		for _, archive := range archives {
			bytes += len(archive.Data)
		}
		return archives, bytes, err
	})
	return downloaded.value, downloaded.err
}

// use returns a fresh result, and notes when it expires. The success of what is immutable never does.
func use[T any](ctx context.Context, a *attempt, c *cache[T], key string, isImmutable bool, load func(stored T) (_ T, bytes int, _ error)) result[T] {
	expiryOf := func(r result[T]) time.Time {
		if r.err == nil {
			return r.at.Add(a.maxAge)
		}
		return r.at.Add(max(min(a.maxAge, maxFailureAge), conditions.RetryAfter(r.err)))
	}
	lasts := func(r result[T]) bool { return isImmutable && r.err == nil }
	found := c.get(ctx, key, func(stored result[T]) bool { return lasts(stored) || expiryOf(stored).After(a.start) }, func(stored T) result[T] {
		at := a.clock.Now()
		value, bytes, err := load(stored)
		if conditions.RetryAfter(err) > 0 {
			at = a.clock.Now() // It counts from the answer.
		}
		return result[T]{value, err, at, bytes}
	})
	if !lasts(found) && (found.err != nil || expiryOf(found).Before(a.expiry)) {
		a.expiry = expiryOf(found)
	}
	return found
}

// call runs a task once there is a slot for it.
func call[In, Out any](ctx context.Context, a *attempt, task child.Task[In, Out], in In, limitReason conditions.Reason) (out Out, _ error) {
	// A child that is idle takes memory, so it does not wait with its caller for long.
	brief, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
	defer cancel()
	release, err := a.acquire(brief)
	if err != nil {
		a.process.Close()
		if release, err = a.acquire(ctx); err != nil {
			return out, err
		}
	}
	defer release()
	out, err = task.Call(ctx, a.process, in, nil)
	return out, explainLimit(err, limitReason)
}

func (a *attempt) acquire(ctx context.Context) (release func(), _ error) {
	releaseHost, err := a.hosts.Acquire(ctx, a.namespace+"/"+hostPart.FindString(a.server.URL))
	if err != nil {
		return nil, err
	}
	releaseNamespace, err := a.namespaces.Acquire(ctx, a.namespace)
	if err != nil {
		releaseHost()
		return nil, err
	}
	return func() {
		releaseNamespace()
		releaseHost()
	}, nil
}

// hostPart matches a URL up to its path, also one of the form user@host:path.
var hostPart = regexp.MustCompile(`^(\w+://[^/]*|[^:]*)`)

func explainLimit(err error, reason conditions.Reason) error {
	if child.IsLimit(err) {
		return conditions.Problemf(reason, "%v", err)
	}
	return err
}
