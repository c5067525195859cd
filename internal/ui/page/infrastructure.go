package page

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	controlplanev1 "github.com/sluice-fleet/sluice/api/controlplane/v1beta1"
	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/runview"
)

// infrastructure is what Sluice has built for a cluster.
type infrastructure struct {
	Parts []part
	Plans []heldPlan
}

type part struct {
	Title, Name string
	Facts       []fact
	Conditions  []metav1.Condition
}

type heldPlan struct {
	*infrav1.Plan

	Apply   string
	Toolbar toolbar
}

// builtFor counts on a SyncTarget having the name of its Cluster API Cluster.
func (d *drawing) builtFor(cluster string) (built infrastructure) {
	add := func(object metav1.Object, ownerLabel string, p part, shown ...string) {
		if !slices.ContainsFunc(object.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return owner.Kind == "Cluster" && owner.Name == cluster }) {
			return
		}
		p.Name, p.Conditions = object.GetName(), slices.DeleteFunc(slices.Clone(p.Conditions), func(c metav1.Condition) bool { return !slices.Contains(shown, c.Type) })
		built.Parts = append(built.Parts, p)
		for i := range d.Applies {
			if apply := &d.Applies[i]; apply.Labels[ownerLabel] == p.Name && runview.HeldPlan(apply) != nil {
				built.Plans = append(built.Plans, d.heldPlan(apply))
			}
		}
	}
	for i := range d.CAPTClusters {
		vpc := &d.CAPTClusters[i]
		add(vpc, infrav1.CAPTClusterLabel, part{Title: "VPC", Conditions: vpc.Status.Conditions, Facts: []fact{{"ID", vpc.Status.VPCID}, {"Region", vpc.Spec.Region}}},
			infrav1.ReadyCondition, infrav1.VPCSyncedCondition)
	}
	for i := range d.ControlPlanes {
		plane := &d.ControlPlanes[i]
		add(plane, controlplanev1.CAPTControlPlaneLabel, part{
			Title: "Control plane", Conditions: plane.Status.Conditions, Facts: []fact{{"Version", plane.Status.Version}, {"Endpoint", plane.Spec.ControlPlaneEndpoint.Host}},
		}, controlplanev1.AvailableCondition, controlplanev1.ControlPlaneSyncedCondition)
	}
	return built
}

func (d *drawing) heldPlan(apply *infrav1.WorkspaceTemplateApply) heldPlan {
	plan := apply.Status.PendingPlan
	return heldPlan{plan, apply.Name, toolbar{d.offer(ApprovePlan, Plans, apply, Action{
		Label: "Approve plan", Style: "danger", Request: Request{Expected: plan.ID},
		Effect: "OpenTofu will plan " + apply.Name + " again, and go on only if it gets the same changes: " + plan.Summary + ".",
	})}}
}

func (d *drawing) plan() {
	switch apply := find(d.Applies, d.Name); {
	case apply == nil:
		d.notFound("WorkspaceTemplateApply")
	case runview.HeldPlan(apply) == nil:
		draw(d, "notice", "No plan of "+d.Name+" waits for approval: "+conditions.Get(apply.Status.Conditions, infrav1.SyncedCondition).Message)
	default:
		draw(d, "infrastructure", infrastructure{Plans: []heldPlan{d.heldPlan(apply)}})
	}
}
