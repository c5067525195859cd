// Package remote speaks to Git servers, OCI registries and chart repositories. It runs in a child
// process, which has only the one source's credentials. Every error is a [conditions.Problem].
package remote

import (
	"context"
	"io"
	"time"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/address"
	"github.com/sluice-fleet/sluice/internal/child"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/source/tree"
)

// MaxDownloadBytes bounds one answer of a server, and all the layers of an artifact.
const MaxDownloadBytes = 64 << 20

// Protocol is what a Server speaks.
type Protocol int

// The protocols.
const (
	Git Protocol = iota
	OCI
	ChartRepository
)

// Server is a repository, and how to reach it.
type Server struct {
	Protocol    Protocol
	URL         string
	Credentials Credentials
	Addresses   address.Policy
}

// ListRequest asks what a repository has.
type ListRequest struct {
	Server Server
	// Tag, for a registry, asks for that tag's digest in place of the names of all tags.
	Tag string
	// Known are those of the last Listing, if there is one.
	Known Validators
}

// Validators let a chart repository answer that its index is unchanged.
type Validators struct {
	ETag, LastModified string
}

// Listing is what a repository has.
type Listing struct {
	// Entries are by Git ref, by tag, or by `chart/version`.
	Entries    map[string]Entry
	Validators Validators
	// IsUnchanged says that the last Listing still holds, and nothing else is set.
	IsUnchanged bool
}

// Entry is something to download.
type Entry struct {
	// Revision is a commit or a digest. A chart repository's index may leave it out.
	Revision string
	// URL and Created are those of a chart in an index.
	URL, Created string
}

// DownloadRequest asks for an entry.
type DownloadRequest struct {
	Server Server
	Entry  Entry
}

// ListTask lists a repository.
var ListTask = child.Task[ListRequest, Listing]{Name: "asking the server", Timeout: 30 * time.Second,
	Run: func(ctx context.Context, request ListRequest, _ child.Ask) (listing Listing, _ error) {
		c, err := connect(request.Server)
		switch {
		case err != nil:
			return listing, err
		case c.Protocol == Git:
			listing, err = c.listRefs(ctx)
		case c.Protocol == OCI:
			listing, err = c.listTags(ctx, request.Tag)
		default:
			listing, err = c.listCharts(ctx, request.Known)
		}
		return listing, c.explain(err)
	},
}

// DownloadTask downloads an entry, and does not unpack it.
var DownloadTask = child.Task[DownloadRequest, []tree.Archive]{Name: "downloading the source", Timeout: 2 * time.Minute,
	Run: func(ctx context.Context, request DownloadRequest, _ child.Ask) (archives []tree.Archive, _ error) {
		c, err := connect(request.Server)
		switch {
		case err != nil:
			return nil, err
		case c.Protocol == Git:
			archives, err = c.downloadCommit(ctx, request.Entry.Revision)
		case c.Protocol == OCI:
			archives, err = c.downloadArtifact(ctx, request.Entry.Revision)
		default:
			archives, err = c.downloadChart(ctx, request.Entry)
		}
		return archives, c.explain(err)
	},
}

func invalid(format string, args ...any) error {
	return conditions.Problemf(fleetv1.ReasonInvalidSource, format, args...)
}

func notFound(format string, args ...any) error {
	return conditions.Problemf(fleetv1.ReasonSourceNotFound, format, args...)
}

func unauthorized(format string, args ...any) error {
	return conditions.Problemf(fleetv1.ReasonSourceUnauthorized, format, args...)
}

var errTooLarge = invalid("the download is over the limit of %s", conditions.Size(MaxDownloadBytes))

func readAll(stream io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(stream, MaxDownloadBytes+1))
	if len(data) > MaxDownloadBytes {
		return nil, errTooLarge
	}
	return data, err
}
