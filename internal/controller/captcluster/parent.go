package captcluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
)

var errUnserved = errors.New("this hub does not serve Cluster API's cluster.x-k8s.io/v1beta2")

// parent is the result of looking for a CAPTCluster's Cluster.
type parent struct {
	cluster *clusterv1.Cluster
	// hasSameNameCluster is true if a Cluster that is not the parent has the CAPTCluster's name.
	hasSameNameCluster bool
	unserved           bool
	// err is why the lookup failed.
	err error
}

// findParent trusts the cache when that has a parent, or when there is no VPC to destroy.
func (r *Reconciler) findParent(ctx context.Context, cluster *infrav1.CAPTCluster, hasVPC bool) parent {
	if r.clustersAreCached.Load() {
		candidates, err := r.cachedCandidates(ctx, cluster)
		if found := pickParent(cluster, candidates); err == nil && (found.cluster != nil || !hasVPC) {
			return found
		}
	}
	// A list, because a Get answers NotFound for a missing Cluster and a missing API alike.
	clusters := &clusterv1.ClusterList{}
	switch err := r.Live.List(ctx, clusters, client.InNamespace(cluster.Namespace)); {
	case err == nil:
		return pickParent(cluster, clusters.Items)
	case !meta.IsNoMatchError(err) && !apierrors.IsNotFound(err):
		return parent{err: fmt.Errorf("listing Clusters: %w", err)}
	case hasVPC:
		return parent{unserved: true, err: errUnserved}
	}
	return parent{unserved: true}
}

func (r *Reconciler) cachedCandidates(ctx context.Context, cluster *infrav1.CAPTCluster) ([]clusterv1.Cluster, error) {
	referring := &clusterv1.ClusterList{}
	if err := r.Client.List(ctx, referring, client.InNamespace(cluster.Namespace), client.MatchingFields{infrastructureIndex: cluster.Name}); err != nil {
		return nil, err
	}
	candidates := referring.Items
	for _, name := range relatedNames(cluster) {
		var candidate clusterv1.Cluster
		if err := r.Client.Get(ctx, client.ObjectKey{Namespace: cluster.Namespace, Name: name}, &candidate); err == nil {
			candidates = append(candidates, candidate)
		} else if !apierrors.IsNotFound(err) {
			return nil, err
		}
	}
	return candidates, nil
}

// pickParent prefers an owner to a Cluster that only refers, and otherwise goes by name.
func pickParent(cluster *infrav1.CAPTCluster, candidates []clusterv1.Cluster) parent {
	slices.SortFunc(candidates, func(a, b clusterv1.Cluster) int { return strings.Compare(a.Name, b.Name) })
	owns := func(c clusterv1.Cluster) bool {
		return slices.ContainsFunc(cluster.OwnerReferences, func(ref metav1.OwnerReference) bool { return ref.UID == c.UID })
	}
	refers := func(c clusterv1.Cluster) bool { return infrastructureName(&c) == cluster.Name }
	for _, isParent := range []func(clusterv1.Cluster) bool{owns, refers} {
		if i := slices.IndexFunc(candidates, isParent); i >= 0 {
			return parent{cluster: &candidates[i]}
		}
	}
	return parent{hasSameNameCluster: slices.ContainsFunc(candidates, func(c clusterv1.Cluster) bool { return c.Name == cluster.Name })}
}

// infrastructureName is the CAPTCluster that a Cluster refers to, or "".
func infrastructureName(cluster *clusterv1.Cluster) string {
	if ref := cluster.Spec.InfrastructureRef; ref.APIGroup == infrav1.GroupVersion.Group && ref.Kind == kind {
		return ref.Name
	}
	return ""
}

// relatedNames are those of the Clusters that a CAPTCluster leads to: the one of its name, and its owners.
func relatedNames(cluster client.Object) []string {
	names := []string{cluster.GetName()}
	for _, ref := range cluster.GetOwnerReferences() {
		if ref.Kind == clusterv1.ClusterKind {
			names = append(names, ref.Name)
		}
	}
	return names
}
