// Package charts renders a Placement's charts for a member, and keeps the result there. A chart may draw
// random values or look at the cluster, so rendering it again could give other objects.
package charts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"golang.org/x/sync/semaphore"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/child"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/helm"
	"github.com/sluice-fleet/sluice/internal/manifest"
	"github.com/sluice-fleet/sluice/internal/syncer/inventory"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
)

// maxRenders bounds the children of one syncer.
const maxRenders = 4

// Renderer is safe for concurrent use.
type Renderer struct {
	children *child.Pool
	turns    *semaphore.Weighted
}

// NewRenderer returns one whose child processes run program.
func NewRenderer(program string) *Renderer {
	return &Renderer{&child.Pool{Program: program}, semaphore.NewWeighted(maxRenders)}
}

// Render returns the member's objects for a bundle with charts. It writes nothing.
func (r *Renderer) Render(ctx context.Context, client *member.Client, bundle manifest.Bundle, content fleetv1.DeliveryContent, revision inventory.Revision) (manifest.Bundle, error) {
	if err := r.turns.Acquire(ctx, 1); err != nil {
		return manifest.Bundle{}, err
	}
	defer r.turns.Release(1)
	process := r.children.Process()
	defer process.Close()
	if err := process.Start(); err != nil {
		return manifest.Bundle{}, err
	}
	release := helm.Release{IsInstall: revision.Operation == manifest.Install, Revision: max(revision.Number, 1)}
	return helm.Render(ctx, process, cluster{client}, bundle, content, release)
}

// HelmRevision returns the last revision of a release that Helm has made of one of the charts, or 0.
func HelmRevision(ctx context.Context, client *member.Client, bundle manifest.Bundle) (revision int, _ error) {
	for _, chart := range bundle.Charts {
		records, err := client.ListSecretMetadata(ctx, bundle.DefaultNamespace, "owner=helm,name="+chart.ReleaseName)
		// Credentials that may not read Secrets can still tell by the release's workloads.
		if err != nil && !apierrors.IsForbidden(err) {
			return 0, fmt.Errorf("looking for a Helm release: %w", err)
		}
		if !slices.ContainsFunc(records, func(record metav1.PartialObjectMetadata) bool { return record.Labels["status"] == "deployed" }) {
			continue
		}
		for _, record := range records {
			number, _ := strconv.Atoi(record.Labels["version"])
			revision = max(revision, number)
		}
	}
	return revision, nil
}

// cluster answers a chart with the syncer's own credentials.
type cluster struct{ *member.Client }

func (c cluster) Capabilities(ctx context.Context) (capabilities helm.Capabilities, err error) {
	capabilities.Version, capabilities.APIVersions, err = c.Discover(ctx)
	return capabilities, err
}

func (c cluster) Lookup(ctx context.Context, query helm.Query) (runtime.Unstructured, error) {
	kind := schema.FromAPIVersionAndKind(query.APIVersion, query.Kind)
	if len(slices.Concat(validation.IsDNS1123Subdomain(cmp.Or(kind.Group, "core")), validation.IsDNS1123Label(kind.Version),
		content.IsPathSegmentName(query.Namespace), content.IsPathSegmentName(query.Name))) > 0 {
		return nil, conditions.Problemf(fleetv1.ReasonRenderFailed, "the apiVersion, the namespace or the name is not valid")
	}
	at, err := c.Kinds.Lookup(ctx, kind)
	if errors.Is(err, member.ErrNotServed) {
		return nil, nil // It may be one that the chart is about to define.
	} else if err != nil {
		return nil, err
	}
	if !at.Namespaced {
		query.Namespace = ""
	}
	var found runtime.Unstructured
	if query.Name == "" {
		found, err = c.Resource(at, query.Namespace).List(ctx, metav1.ListOptions{})
	} else {
		found, err = c.Resource(at, query.Namespace).Get(ctx, query.Name, metav1.GetOptions{})
	}
	// The syncers' tokens are there, and what other charts have rendered.
	if err != nil || query.Namespace == inventory.Namespace {
		return nil, client.IgnoreNotFound(err)
	}
	if list, isList := found.(*unstructured.UnstructuredList); isList {
		list.Items = slices.DeleteFunc(list.Items, func(item unstructured.Unstructured) bool { return item.GetNamespace() == inventory.Namespace })
	}
	return found, nil
}
