package applyowner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var errUnserved = errors.New("this hub does not serve Cluster API's cluster.x-k8s.io/v1beta2")

// parent is the result of looking for an owner's Cluster.
type parent struct {
	cluster *clusterv1.Cluster
	// hasSameNameCluster is true if a Cluster that is not the parent has the owner's name.
	hasSameNameCluster bool
	unserved           bool
	// err is why the lookup failed.
	err error
}

// findParent trusts the cache when that has a parent, or when there is nothing to destroy.
func (r *Reconciler) findParent(ctx context.Context, object client.Object, hasApply bool) parent {
	if r.clustersAreCached.Load() {
		candidates, err := r.cachedCandidates(ctx, object)
		if found := r.pickParent(object, candidates); err == nil && (found.cluster != nil || !hasApply) {
			return found
		}
	}
	// A list, because a Get answers NotFound for a missing Cluster and a missing API alike.
	clusters := &clusterv1.ClusterList{}
	switch err := r.Live.List(ctx, clusters, client.InNamespace(object.GetNamespace())); {
	case err == nil:
		return r.pickParent(object, clusters.Items)
	case ignoreAbsent(err) != nil:
		return parent{err: fmt.Errorf("listing Clusters: %w", err)}
	case hasApply:
		return parent{unserved: true, err: errUnserved}
	}
	return parent{unserved: true}
}

func (r *Reconciler) cachedCandidates(ctx context.Context, object client.Object) ([]clusterv1.Cluster, error) {
	referring := &clusterv1.ClusterList{}
	if err := r.Client.List(ctx, referring, client.InNamespace(object.GetNamespace()), client.MatchingFields{r.Kind.Kind: object.GetName()}); err != nil {
		return nil, err
	}
	candidates := referring.Items
	for _, name := range relatedNames(object) {
		var candidate clusterv1.Cluster
		if err := r.Client.Get(ctx, client.ObjectKey{Namespace: object.GetNamespace(), Name: name}, &candidate); err == nil {
			candidates = append(candidates, candidate)
		} else if !apierrors.IsNotFound(err) {
			return nil, err
		}
	}
	return candidates, nil
}

// pickParent prefers a Cluster that owns the object to one that only refers to it, and otherwise goes by name.
func (r *Reconciler) pickParent(object client.Object, candidates []clusterv1.Cluster) parent {
	slices.SortFunc(candidates, func(a, b clusterv1.Cluster) int { return strings.Compare(a.Name, b.Name) })
	owns := func(c clusterv1.Cluster) bool {
		return slices.ContainsFunc(object.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return ref.UID == c.UID })
	}
	refers := func(c clusterv1.Cluster) bool { return r.Kind.NameIn(&c) == object.GetName() }
	for _, isParent := range []func(clusterv1.Cluster) bool{owns, refers} {
		if i := slices.IndexFunc(candidates, isParent); i >= 0 {
			return parent{cluster: &candidates[i]}
		}
	}
	return parent{hasSameNameCluster: slices.ContainsFunc(candidates, func(c clusterv1.Cluster) bool { return c.Name == object.GetName() })}
}

// relatedNames are those of the Clusters that an object leads to: the one of its name, and those that own it.
func relatedNames(object client.Object) []string {
	names := []string{object.GetName()}
	for _, ref := range object.GetOwnerReferences() {
		if ref.Kind == clusterv1.ClusterKind {
			names = append(names, ref.Name)
		}
	}
	return names
}
