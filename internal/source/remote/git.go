package remote

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/sideband"
	"github.com/go-git/go-git/v5/plumbing/transport"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/source/tree"
)

// advertise opens a session, which the caller must close, and reads the server's refs.
func (c *connection) advertise(ctx context.Context) (session transport.UploadPackSession, refs *packp.AdvRefs, _ error) {
	// Azure DevOps insists on multi_ack, which go-git leaves out though it can clone with it.
	transport.UnsupportedCapabilities = []capability.Capability{capability.ThinPack}
	endpoint, err := transport.NewEndpoint(strings.TrimSuffix(c.URL, "/"))
	switch {
	case err != nil:
	case endpoint.Protocol == "ssh":
		session, err = c.sshSession(endpoint)
	case endpoint.Protocol == "https" || endpoint.Protocol == "http":
		session, err = githttp.NewClient(c.client()).NewUploadPackSession(endpoint, nil)
	default:
		err = invalid("the URL is neither HTTPS nor SSH")
	}
	if err != nil {
		return nil, nil, err
	}
	if refs, err = session.AdvertisedReferencesContext(ctx); err == nil {
		return session, refs, nil
	}
	_ = session.Close() // The error above says more.
	switch {
	case c.failure != nil:
		return nil, nil, c.failure
	case errors.Is(err, transport.ErrEmptyRemoteRepository):
		return nil, nil, notFound("the repository is empty")
	case errors.Is(err, transport.ErrRepositoryNotFound):
		return nil, nil, notFound("the server has no such repository, or these credentials may not read it")
	case endpoint.Protocol == "ssh":
		return nil, nil, conditions.Problemf(fleetv1.ReasonSourceUnreachable, "%v", err)
	}
	return nil, nil, invalid("the server does not answer as a Git repository does; check the URL")
}

// listRefs gives each ref's commit, also that of an annotated tag.
func (c *connection) listRefs(ctx context.Context) (Listing, error) {
	session, refs, err := c.advertise(ctx)
	if err != nil {
		return Listing{}, err
	}
	defer session.Close()
	entries := map[string]Entry{}
	maps.Copy(refs.References, refs.Peeled)
	for name, hash := range refs.References {
		entries[name] = Entry{Revision: hash.String()}
	}
	if refs.Head != nil {
		entries[plumbing.HEAD.String()] = Entry{Revision: refs.Head.String()}
	}
	return Listing{Entries: entries}, nil
}

func (c *connection) downloadCommit(ctx context.Context, commit string) ([]tree.Archive, error) {
	session, refs, err := c.advertise(ctx)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	request := requestFor(refs, plumbing.NewHash(commit))
	response, err := session.UploadPack(ctx, request)
	if err != nil && strings.Contains(err.Error(), "not our ref") {
		return nil, notFound("the repository has no commit %s", commit)
	} else if err != nil {
		return nil, cmp.Or(c.failure, unreachable(err))
	}
	defer response.Close()
	var stream io.Reader = response
	if request.Capabilities.Supports(capability.Sideband64k) {
		stream = sideband.NewDemuxer(sideband.Sideband64k, response)
	} else if request.Capabilities.Supports(capability.Sideband) {
		stream = sideband.NewDemuxer(sideband.Sideband, response)
	}
	pack, err := readAll(stream)
	if err != nil {
		return nil, cmp.Or(c.failure, unreachable(err))
	}
	return []tree.Archive{{Format: tree.GitPack, Name: commit, Data: pack}}, nil
}

// requestFor asks for a commit without its history, if the server allows that, and else for every branch and tag.
func requestFor(refs *packp.AdvRefs, commit plumbing.Hash) *packp.UploadPackRequest {
	request := packp.NewUploadPackRequestFromCapabilities(refs.Capabilities)
	var all []plumbing.Hash
	for name, hash := range refs.References {
		if hash == commit || refs.Peeled[name] == commit {
			request.Wants = []plumbing.Hash{hash}
		}
		if ref := plumbing.ReferenceName(name); ref.IsBranch() || ref.IsTag() {
			all = append(all, hash)
		}
	}
	if len(request.Wants) == 0 && refs.Capabilities.Supports(capability.AllowReachableSHA1InWant) {
		request.Wants = []plumbing.Hash{commit}
	}
	if len(request.Wants) == 0 {
		request.Wants = all
	} else if refs.Capabilities.Supports(capability.Shallow) && request.Capabilities.Set(capability.Shallow) == nil {
		request.Depth = packp.DepthCommits(1)
	}
	return request
}
