// Package clusterapi has what several controllers need of Cluster API, which may not be installed.
package clusterapi

import (
	"context"
	"strings"
	"time"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/metadata"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
)

// AwaitClusters returns the informer of Clusters, as soon as Cluster API is installed. An ordinary watch
// would stop the manager where it is not. It fails only when ctx ends.
func AwaitClusters(ctx context.Context, mgr ctrl.Manager) (informer cache.Informer, err error) {
	// A new CRD is served a moment after it appears.
	delay := wait.Backoff{Duration: 100 * time.Millisecond, Factor: 1.5, Steps: 20, Cap: 10 * time.Second}.DelayFunc()
	ended := delay.Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		if informer, err = mgr.GetCache().GetInformer(ctx, &clusterv1.Cluster{}); err == nil {
			return true, nil
		}
		if meta.IsNoMatchError(err) {
			ctrl.LoggerFrom(ctx).Info("Waiting for Cluster API to be installed", "apiVersion", clusterv1.GroupVersion.String())
			err = awaitCRD(ctx, mgr)
		}
		if err != nil && ctx.Err() == nil {
			ctrl.LoggerFrom(ctx).Error(err, "Cannot watch Clusters yet")
		}
		return false, nil
	})
	return informer, ended
}

// awaitCRD returns when the Cluster CRD exists, or the watch for it ends.
func awaitCRD(ctx context.Context, mgr ctrl.Manager) error {
	client, err := metadata.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	crds := client.Resource(schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"})
	watch, err := crds.Watch(ctx, metav1.ListOptions{FieldSelector: "metadata.name=clusters." + clusterv1.GroupVersion.Group})
	if err != nil {
		return err
	}
	defer watch.Stop()
	<-watch.ResultChan()
	return nil
}

// IsPaused reports whether a Cluster is paused, as it is while clusterctl moves it.
func IsPaused(cluster *clusterv1.Cluster) bool {
	_, isAnnotated := cluster.Annotations[clusterv1.PausedAnnotation]
	return isAnnotated || cluster.Spec.Paused != nil && *cluster.Spec.Paused
}

// IsRegisteredBy reports whether a SyncTarget was made for the Cluster of a name. It does not go by UID, since a restore changes that.
func IsRegisteredBy(target *fleetv1.SyncTarget, cluster string) bool {
	owner := metav1.GetControllerOfNoCopy(target)
	if owner == nil {
		return target.Annotations[fleetv1.CopiedLabelsAnnotation] != ""
	}
	return owner.Kind == clusterv1.ClusterKind && strings.HasPrefix(owner.APIVersion, clusterv1.GroupVersion.Group+"/") && owner.Name == cluster
}

// KubeconfigSuffix follows a Cluster's name in that of the Secret with its kubeconfig.
const KubeconfigSuffix = "-kubeconfig"
