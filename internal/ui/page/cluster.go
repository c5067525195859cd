package page

import (
	"cmp"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/rollout"
	"github.com/sluice-fleet/sluice/internal/runview"
	"github.com/sluice-fleet/sluice/internal/window"
)

const maxCorrections = 20

type clusterView struct {
	rollout.Target

	At         Location
	State      string
	LabelPairs []string
	Facts      []fact
	Conditions []metav1.Condition
	Toolbar    toolbar
	Holdings   []holding
	Windows    []windowRow
	// Corrections are newest first.
	Corrections []correction
}

// holding is one Placement on the cluster.
type holding struct {
	runview.FleetCell

	Placement, Message string
	// Drift is empty without any.
	Drift string
}

// windowRow is the Placements for which the cluster is closed in the same way, or open.
type windowRow struct {
	window.State

	Placements []string
}

type correction struct {
	fleetv1.Correction

	Placement string
}

func (d *drawing) cluster() {
	target, built := find(d.Targets, d.Name), d.builtFor(d.Name)
	if target == nil && len(built.Parts) == 0 {
		d.notFound("cluster")
		return
	}
	if target == nil {
		draw(d, "unregistered", d.Name)
		draw(d, "infrastructure", built)
		return
	}
	v := d.clusterView(target)
	draw(d, "cluster", v)
	draw(d, "infrastructure", built)
	for _, region := range []string{"holdings", "connection", "corrections"} {
		draw(d, region, v)
	}
}

func (d *drawing) clusterView(target *fleetv1.SyncTarget) clusterView {
	deliveries := slices.DeleteFunc(slices.Clone(d.Deliveries), func(delivery fleetv1.Delivery) bool { return delivery.Spec.TargetName != d.Name })
	row := runview.NewFleet([]fleetv1.SyncTarget{*target}, d.Placements, deliveries, d.Runs).Rows[0]
	v := clusterView{
		Target: row.Target, At: d.Location, State: cmp.Or(noteOn(row.Target), "Ready"), Conditions: target.Status.Conditions,
		Facts: []fact{
			{"Mode", string(target.Spec.Mode)}, {"Kubernetes", target.Status.KubernetesVersion}, {"Syncer", target.Status.SyncerVersion},
			{"Location", target.Spec.Location}, {"Time zone", string(target.Spec.TimeZone)},
		},
	}
	for _, key := range slices.Sorted(maps.Keys(target.Labels)) {
		v.LabelPairs = append(v.LabelPairs, key+"="+target.Labels[key])
	}
	for i, cell := range row.Cells {
		if cell.State != runview.DeliveryNotSelected {
			v.add(&d.Placements[i], cell)
			v.addWindow(d.Placements[i].Name, window.For(&d.Placements[i], d.Windows, d.Now).Of(target))
		}
	}
	slices.SortStableFunc(v.Corrections, func(a, b correction) int { return b.Time.Compare(a.Time.Time) })
	v.Corrections = limit(v.Corrections, maxCorrections).Items
	v.Toolbar = toolbar{d.suspensionAction(Clusters, target, target.Spec.Suspend, conditions.Count(len(v.Holdings), "Placement")+" on this cluster")}
	return v
}

func (v *clusterView) add(placement *fleetv1.Placement, cell runview.FleetCell) {
	h := holding{FleetCell: cell, Placement: placement.Name}
	if cell.State == runview.DeliveryMissing {
		h.Message = runview.UpToDate(placement).Message
	} else {
		status := &cell.Delivery.Status
		if h.Message = conditions.Get(status.Conditions, fleetv1.DeliveryConditionReady).Message; cell.State == runview.DeliveryUnknown {
			h.Message = "last reported: " + cmp.Or(h.Message, "nothing")
		}
		if drifted := conditions.Get(status.Conditions, fleetv1.DeliveryConditionDrifted); drifted.IsTrue() {
			h.Drift = drifted.Message
		}
		for _, recent := range status.Corrections.Recent {
			v.Corrections = append(v.Corrections, correction{recent, placement.Name})
		}
	}
	v.Holdings = append(v.Holdings, h)
}

func (v *clusterView) addWindow(placement string, state window.State) {
	i := slices.IndexFunc(v.Windows, func(row windowRow) bool { return row.Why == state.Why && row.Opens.Equal(state.Opens) })
	if i < 0 {
		i, v.Windows = len(v.Windows), append(v.Windows, windowRow{State: state})
	}
	v.Windows[i].Placements = append(v.Windows[i].Placements, placement)
}
