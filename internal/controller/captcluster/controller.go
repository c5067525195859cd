// Package captcluster reconciles CAPTClusters: it says what the VPC's apply gets, and reports the VPC
// to Cluster API. Package applyowner has the parent gate, the pause and the finalizer.
package captcluster

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/controller"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/applyowner"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/provisioning"
)

// Name is this controller's name in --controllers, logs and metrics.
const Name = "captcluster"

const (
	vpcIDOutput          = "vpc_id"
	failureDomainsOutput = "failure_domains"
)

// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=captclusters,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=captclusters/status;captclusters/finalizers,verbs=update

// Reconciler reconciles CAPTClusters.
type Reconciler struct{ applyowner.Options }

// SetupWithManager registers the reconciler.
func (r *Reconciler) SetupWithManager(ctx context.Context, mgr ctrl.Manager, options controller.Options) error {
	owners := &applyowner.Reconciler{Options: r.Options, Kind: provisioning.CAPTCluster, Specifics: r}
	b, err := owners.Watch(ctx, mgr)
	if err != nil {
		return err
	}
	return b.Named(Name).WithOptions(options).Complete(owners)
}

// Inputs returns the variables of the VPC's apply.
func (*Reconciler) Inputs(_ context.Context, f *applyowner.Facts) (applyowner.Inputs, error) {
	cluster := f.Object.(*infrav1.CAPTCluster)
	variables := map[string]string{
		"cluster_name": f.Cluster().Name,
		"vpc_name":     cmp.Or(cmp.Or(cluster.Spec.VPCConfig, &infrav1.VPCConfig{}).Name, cluster.Name+"-vpc"),
		"region":       cluster.Spec.Region,
		"environment":  "production",
	}
	maps.Copy(variables, cluster.Spec.Variables)
	return applyowner.Inputs{Variables: variables}, nil
}

// Report fills in the status.
func (*Reconciler) Report(_ context.Context, f *applyowner.Facts) error {
	cluster := f.Object.(*infrav1.CAPTCluster)
	status := &cluster.Status
	status.ObservedGeneration, status.OrphanedSince = cluster.Generation, f.OrphanedSince
	vpcReady := reportVPC(f, cluster)
	if status.Ready = status.VPCID != ""; status.Ready {
		status.Initialization.Provisioned = new(true)
	}
	w := f.SetConditions(&status.Conditions, vpcReady)
	w.Set(infrav1.VPCReadyCondition, vpcReady)
	w.Set(infrav1.VPCSyncedCondition, f.Mirror(infrav1.SyncedCondition))
	return nil
}

// reportVPC sets the VPC's id and its failure domains, and returns VPCReady.
func reportVPC(f *applyowner.Facts, cluster *infrav1.CAPTCluster) conditions.State {
	status, apply := &cluster.Status, f.Apply()
	if existing := cluster.Spec.ExistingVPCID; existing != "" && (f.Cluster() != nil || status.VPCID != "") {
		status.VPCID = existing
		return conditions.True(infrav1.ReasonExistingVPC, "VPC %s is taken as given", existing)
	}
	if apply == nil {
		status.VPCID, status.FailureDomains = "", nil
	}
	if why := f.NotBuilt(infrav1.ReasonVPCCreating); why.IsPresent() {
		return why
	}
	if apply.Status.Outputs[vpcIDOutput] == "" {
		return conditions.False(infrav1.ReasonVPCIDMissing,
			"WorkspaceTemplate %s must have an output %s that is neither empty nor sensitive", apply.Spec.TemplateRef.Name, vpcIDOutput)
	}
	status.VPCID = apply.Status.Outputs[vpcIDOutput]
	built := conditions.True(infrav1.ReasonVPCCreated, "WorkspaceTemplateApply %s built VPC %s", apply.Name, status.VPCID)
	var isValid bool
	// A module may have had an output of this name for a purpose of its own.
	if status.FailureDomains, isValid = failureDomains(cmp.Or(apply.Status.Outputs[failureDomainsOutput], "[]")); !isValid {
		built.Message += "; its output " + failureDomainsOutput + " is ignored, since it is not a list of up to 100 names"
	}
	return built
}

func failureDomains(output string) (domains []infrav1.FailureDomain, isValid bool) {
	const maxDomains, maxName = 100, 256
	var names []string
	if json.Unmarshal([]byte(output), &names) != nil || len(names) > maxDomains {
		return nil, false
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if name == "" || len(name) > maxName {
			return nil, false
		}
		domains = append(domains, infrav1.FailureDomain{Name: name, ControlPlane: true})
	}
	return domains, true
}
