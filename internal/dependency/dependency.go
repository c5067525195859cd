// Package dependency says, for one cluster at a time, whether a Placement must wait for others. It
// has no client: package dependency/cached gathers the facts.
package dependency

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/rollout"
)

// Graph is one namespace's Placements by name. They must not be changed.
type Graph map[string]*fleetv1.Placement

// Check returns a [conditions.Problem] if a Placement's dependencies lead to a cycle, or to one that does not exist.
func (g Graph) Check(placement string) error {
	done := map[string]bool{}
	var visit func(path []string) error
	visit = func(path []string) error {
		name := path[len(path)-1]
		switch first := slices.Index(path, name); {
		case done[name]:
			return nil
		case first < len(path)-1:
			return conditions.Problemf(fleetv1.ReasonDependencyCycle, "dependsOn has a cycle: %s", strings.Join(path[first:], " -> "))
		case g[name] == nil && len(path) > 1:
			return conditions.Problemf(fleetv1.ReasonDependencyNotFound, "Placement %s depends on %s, which does not exist", path[len(path)-2], name)
		}
		for _, next := range g.dependenciesOf(name) {
			if err := visit(append(slices.Clip(path), next)); err != nil {
				return err
			}
		}
		done[name] = true
		return nil
	}
	return visit([]string{placement})
}

func (g Graph) dependenciesOf(placement string) []string { return Of(g[placement]) }

// Of names the dependencies of a Placement, which may be nil.
func Of(placement *fleetv1.Placement) (names []string) {
	if placement != nil {
		for _, reference := range placement.Spec.DependsOn {
			names = append(names, reference.Name)
		}
	}
	return names
}

// Dependents names those that must leave a cluster before a Placement does. In a cycle none is first.
func (g Graph) Dependents(placement string) (names []string) {
	for _, name := range slices.Sorted(maps.Keys(g)) {
		if slices.Contains(g.dependenciesOf(name), placement) && !g.reaches(placement, name, map[string]bool{}) {
			names = append(names, name)
		}
	}
	return names
}

func (g Graph) reaches(from, to string, seen map[string]bool) bool {
	seen[from] = true
	return from == to || slices.ContainsFunc(g.dependenciesOf(from), func(next string) bool { return !seen[next] && g.reaches(next, to, seen) })
}

// Neighbours names the Placements that a change in this one may concern.
func (g Graph) Neighbours(placement string) []string {
	return append(g.dependenciesOf(placement), g.Dependents(placement)...)
}

// Fleet answers for one moment. It is not safe for concurrent use.
type Fleet struct {
	Graph
	// Runs are those of the namespace that have not finished, at least.
	Runs []fleetv1.UpdateRun
	// Delivery returns nil if there is none.
	Delivery func(placement, cluster string) *fleetv1.Delivery

	changes   map[string]*changes
	selectors map[string]labels.Selector
}

// changes are what is about to happen to one Placement.
type changes struct {
	// runs are by the clusters that they will change.
	runs map[string]*fleetv1.UpdateRun
	// isUnplanned says that a run is coming, whose clusters are not known yet.
	isUnplanned bool
}

func (f *Fleet) changesOf(placement *fleetv1.Placement) *changes {
	if found := f.changes[placement.Name]; found != nil {
		return found
	}
	upToDate := conditions.GetAt(placement.Status.Conditions, fleetv1.PlacementConditionUpToDate, placement.Generation)
	c := &changes{runs: map[string]*fleetv1.UpdateRun{}, isUnplanned: placement.Spec.RunPolicy == fleetv1.RunPolicyAutomatic &&
		(!upToDate.IsPresent() || upToDate.Reason == fleetv1.ReasonReadingSources || upToDate.Reason == fleetv1.ReasonCreatingRun)}
	for i := range f.Runs {
		run := &f.Runs[i]
		if run.Spec.PlacementName != placement.Name || rollout.Finished(run) {
			continue
		}
		c.isUnplanned = c.isUnplanned || rollout.Started(run) && run.Status.Phase == "" && !run.Spec.CatchUp
		coming := []fleetv1.ClusterPhase{fleetv1.ClusterUpdating}
		if rollout.Started(run) && run.Status.Rollback != nil {
			coming = append(coming, fleetv1.ClusterSucceeded)
		} else if rollout.Started(run) {
			coming = append(coming, fleetv1.ClusterPending)
		}
		for _, cluster := range rollout.Clusters(&run.Status, coming...) {
			if !slices.Contains(run.Spec.SkipTargets, cluster) {
				c.runs[cluster] = run
			}
		}
	}
	if f.changes == nil {
		f.changes, f.selectors = map[string]*changes{}, map[string]labels.Selector{}
	}
	f.changes[placement.Name] = c
	f.selectors[placement.Name], _ = placement.Spec.TargetSelector.AsSelector() // An invalid one is nil, and selects nothing.
	return c
}

// Blockers returns a function that says what keeps a Placement from being given a state on a cluster.
func (f *Fleet) Blockers(placement string, targets map[string]rollout.Target) func(cluster string, state fleetv1.DeliveryState) rollout.Blocker {
	problem, _ := conditions.FromProblem(f.Check(placement))
	dependencies, dependents := f.dependenciesOf(placement), f.Dependents(placement)
	return func(cluster string, state fleetv1.DeliveryState) rollout.Blocker {
		if state == fleetv1.DeliveryAbsent {
			return worstOf(dependents, func(name string) rollout.Blocker { return f.dependentBlocker(f.Graph[name], cluster) })
		}
		if problem.IsPresent() {
			return rollout.Blocker{Reason: fleetv1.ReasonWaitingForDependencies, Message: problem.Message}
		}
		return worstOf(dependencies, func(name string) rollout.Blocker { return f.dependencyBlocker(f.Graph[name], targets[cluster]) })
	}
}

func worstOf(placements []string, blockerOf func(placement string) rollout.Blocker) (worst rollout.Blocker) {
	for _, name := range placements {
		if blocker := blockerOf(name); blocker.IsPresent() && (!worst.IsPresent() || blocker.Kind < worst.Kind) {
			worst = blocker
		}
	}
	return worst
}

func (f *Fleet) dependencyBlocker(dependency *fleetv1.Placement, target rollout.Target) rollout.Blocker {
	blocker := func(kind rollout.BlockerKind, format string, args ...any) rollout.Blocker {
		return rollout.Blocker{Reason: fleetv1.ReasonWaitingForDependencies, Kind: kind, Message: "the dependency " + dependency.Name + " " + fmt.Sprintf(format, args...)}
	}
	coming := f.changesOf(dependency)
	switch run, selector := coming.runs[target.Name], f.selectors[dependency.Name]; {
	case !dependency.DeletionTimestamp.IsZero():
		return blocker(rollout.Unattended, "is being deleted")
	case selector == nil || !selector.Matches(target.Labels):
		return blocker(rollout.Unattended, "does not select the cluster")
	case run != nil && run.Spec.CatchUp:
		return blocker(rollout.CatchingUp, "is catching up")
	case run != nil:
		return blocker(rollout.Attended, "is about to be changed by run %s", run.Name)
	case coming.isUnplanned:
		return blocker(rollout.Attended, "may be about to change")
	}
	switch delivery := f.Delivery(dependency.Name, target.Name); {
	case delivery == nil || delivery.Spec.State == fleetv1.DeliveryAbsent:
		return blocker(rollout.Unattended, "is not installed")
	case !conditions.GetAt(delivery.Status.Conditions, fleetv1.DeliveryConditionReady, delivery.Generation).IsTrue():
		return blocker(rollout.Unattended, "is not Ready")
	}
	return rollout.Blocker{}
}

func (f *Fleet) dependentBlocker(dependent *fleetv1.Placement, cluster string) rollout.Blocker {
	if delivery := f.Delivery(dependent.Name, cluster); delivery == nil || rollout.Uninstalled(delivery) {
		return rollout.Blocker{}
	}
	blocker := rollout.Blocker{Reason: fleetv1.ReasonWaitingForDependents, Message: dependent.Name + " depends on it, and must be removed first"}
	if coming := f.changesOf(dependent); coming.runs[cluster] != nil || coming.isUnplanned {
		blocker.Kind = rollout.Attended
	}
	return blocker
}
