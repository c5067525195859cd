package rollout

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

// MaxClusters is the most that one run takes. Its status must fit in etcd.
const MaxClusters = 10_000

// Target is what a rollout needs to know of a SyncTarget.
type Target struct {
	Name          string
	Labels        labels.Set
	Unschedulable bool
	Suspended     bool
	Created       time.Time
	// Ready is the SyncTarget's Ready condition.
	Ready conditions.State
	// Object is the SyncTarget itself, which must not be changed.
	Object *fleetv1.SyncTarget
}

// TargetOf describes a SyncTarget. It returns false for one that is being deleted.
func TargetOf(target *fleetv1.SyncTarget) (Target, bool) {
	return Target{
		Name:          target.Name,
		Labels:        target.Labels,
		Unschedulable: target.Spec.Unschedulable,
		Suspended:     target.Spec.Suspend,
		Created:       target.CreationTimestamp.Time,
		Ready:         conditions.Get(target.Status.Conditions, fleetv1.SyncTargetConditionReady),
		Object:        target,
	}, target.DeletionTimestamp.IsZero()
}

// TargetChanged reports whether a SyncTarget has changed in a way that a run may depend on.
func TargetChanged(before, after *fleetv1.SyncTarget) bool {
	was, existed := TargetOf(before)
	is, exists := TargetOf(after)
	return existed != exists || before.Generation != after.Generation || was.Ready.IsTrue() != is.Ready.IsTrue() || !maps.Equal(was.Labels, is.Labels)
}

// TargetsByName describes the SyncTargets that are not being deleted.
func TargetsByName(list []fleetv1.SyncTarget) map[string]Target {
	targets := make(map[string]Target, len(list))
	for i := range list {
		if target, exists := TargetOf(&list[i]); exists {
			targets[target.Name] = target
		}
	}
	return targets
}

// Plan assigns the targets that selector picks to stages, and orders them. Every error is a
// [conditions.Problem].
func Plan(selector fleetv1.LabelSelector, strategy fleetv1.UpdateStrategySpec, targets []Target, skipTargets []string) ([]fleetv1.StageStatus, error) {
	left, _, err := partition(targets, selector)
	switch {
	case err != nil:
		return nil, conditions.Problemf(fleetv1.ReasonInvalidSelector, "the Placement's targetSelector is invalid: %v", err)
	case len(left) == 0:
		return nil, conditions.Problemf(fleetv1.ReasonNoTargets,
			"the Placement's targetSelector matches no SyncTarget; register or label one")
	case len(left) > MaxClusters:
		return nil, conditions.Problemf(fleetv1.ReasonTooManyTargets,
			"the Placement selects %d SyncTargets and a run takes at most %d; split the Placement", len(left), MaxClusters)
	}

	stages := make([]fleetv1.StageStatus, len(strategy.Stages))
	for i, stage := range strategy.Stages {
		var taken []Target
		if taken, left, err = partition(left, stage.LabelSelector); err != nil {
			return nil, conditions.Problemf(fleetv1.ReasonInvalidSelector, "the labelSelector of stage %s is invalid: %v", stage.Name, err)
		}
		if len(taken) == 0 && !stage.AllowEmpty {
			return nil, conditions.Problemf(fleetv1.ReasonEmptyStage,
				"stage %s takes no SyncTarget; correct its labelSelector, or set allowEmpty", stage.Name)
		}
		stages[i].StageName = stage.Name
		if stages[i].Clusters, err = order(taken, stage); err != nil {
			return nil, err
		}
	}

	var unassigned []string
	for _, target := range left {
		if !target.Unschedulable && !slices.Contains(skipTargets, target.Name) {
			unassigned = append(unassigned, target.Name)
		}
	}
	if len(unassigned) > 0 {
		return nil, conditions.Problemf(fleetv1.ReasonUnassignedTargets,
			"no stage takes %s; add a stage for them, or name them in spec.skipTargets", conditions.Names(unassigned))
	}
	return stages, nil
}

// PlanDeletion returns the deletion stage: the targets that have the Placement's objects, and that selector
// no longer picks. It is nil when there are none. Every error is a [conditions.Problem].
func PlanDeletion(selector fleetv1.LabelSelector, targets []Target, deliveries []fleetv1.Delivery) (*fleetv1.StageStatus, error) {
	selected, others, err := partition(targets, selector)
	if err != nil {
		return nil, conditions.Problemf(fleetv1.ReasonInvalidSelector, "the Placement's targetSelector is invalid: %v", err)
	}
	installed := sets.New[string]()
	for i := range deliveries {
		if !Uninstalled(&deliveries[i]) {
			installed.Insert(deliveries[i].Spec.TargetName)
		}
	}
	leaving := slices.DeleteFunc(others, func(target Target) bool { return !installed.Has(target.Name) })
	if len(leaving) == 0 {
		return nil, nil
	}
	if len(selected)+len(leaving) > MaxClusters {
		return nil, conditions.Problemf(fleetv1.ReasonTooManyTargets,
			"the Placement selects %d SyncTargets and leaves %d, and a run takes at most %d; change the targetSelector in steps",
			len(selected), len(leaving), MaxClusters)
	}
	ordered, err := order(leaving, fleetv1.Stage{})
	return &fleetv1.StageStatus{StageName: fleetv1.DeletionStageName, Clusters: ordered}, err
}

func partition(targets []Target, by fleetv1.LabelSelector) (matching, others []Target, err error) {
	selector, err := by.AsSelector()
	if err != nil {
		return nil, nil, err
	}
	for _, target := range targets {
		if selector.Matches(target.Labels) {
			matching = append(matching, target)
		} else {
			others = append(others, target)
		}
	}
	return matching, others, nil
}

func order(targets []Target, stage fleetv1.Stage) ([]fleetv1.ClusterStatus, error) {
	ranks := map[string]int64{}
	var malformed []string
	var ordered []fleetv1.ClusterStatus
	for _, target := range targets {
		ordered = append(ordered, fleetv1.ClusterStatus{ClusterName: target.Name, Phase: fleetv1.ClusterPending})
		if value, labelled := target.Labels[string(stage.SortingLabelKey)]; labelled {
			rank, err := strconv.ParseInt(value, 10, 64)
			if err != nil {
				malformed = append(malformed, target.Name)
			}
			ranks[target.Name] = rank
		}
	}
	if len(malformed) > 0 {
		return nil, conditions.Problemf(fleetv1.ReasonInvalidSortingLabel,
			"stage %s sorts by the label %s, which is not an integer on %s", stage.Name, stage.SortingLabelKey, conditions.Names(malformed))
	}
	slices.SortFunc(ordered, func(a, b fleetv1.ClusterStatus) int {
		rankA, rankedA := ranks[a.ClusterName]
		rankB, rankedB := ranks[b.ClusterName]
		switch {
		case rankedA && !rankedB:
			return -1
		case !rankedA && rankedB:
			return 1
		}
		return cmp.Or(cmp.Compare(rankA, rankB), cmp.Compare(a.ClusterName, b.ClusterName))
	})
	return ordered, nil
}
