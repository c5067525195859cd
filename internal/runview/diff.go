package runview

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/rollout"
	"github.com/sluice-fleet/sluice/internal/syncer/changes"
)

// DiffScope splits a run's clusters by whether a diff should ask them.
type DiffScope struct {
	// Compared are those that the run has yet to finish or, once it has ended, that a retry would update.
	Compared []string
	Skipped  []string
	Finished []string
}

// ScopeOfDiff takes all of the namespace's SyncTargets.
func ScopeOfDiff(run *fleetv1.UpdateRun, targets []fleetv1.SyncTarget) (scope DiffScope) {
	skips := rollout.SkipsOf(run, rollout.TargetsByName(targets))
	for _, stage := range rollout.Stages(&run.Status) {
		for _, cluster := range stage.Clusters {
			switch _, skip := skips.Reason(cluster.ClusterName); {
			case skip:
				scope.Skipped = append(scope.Skipped, cluster.ClusterName)
			case rollout.Finished(run) || cluster.Phase == fleetv1.ClusterPending || cluster.Phase == fleetv1.ClusterUpdating:
				scope.Compared = append(scope.Compared, cluster.ClusterName)
			default:
				scope.Finished = append(scope.Finished, cluster.ClusterName)
			}
		}
	}
	return scope
}

// Diff gathers the dry runs of a run's clusters. It keeps each change once, however many share it.
// Its fields list clusters.
type Diff struct {
	Changed, Unchanged []string
	// Refused would refuse an object, and Truncated have more changes than fit in a DryRun.
	Refused, Truncated []string
	// Unanswered were not compared, by cause.
	Unanswered map[string][]string

	changes map[fleetv1.ObjectChange][]string
}

// NewDiff returns a Diff with no answers.
func NewDiff() *Diff {
	return &Diff{changes: map[fleetv1.ObjectChange][]string{}, Unanswered: map[string][]string{}}
}

// Add records a cluster's answer.
func (d *Diff) Add(cluster string, answer *fleetv1.DryRunStatus) {
	switch outcome := conditions.Get(answer.Conditions, fleetv1.DryRunConditionSucceeded); {
	case !outcome.IsTrue():
		why := cmp.Or(outcome.Message, "no answer in time")
		d.Unanswered[why] = append(d.Unanswered[why], cluster)
		return
	case len(answer.Changes) == 0:
		d.Unchanged = append(d.Unchanged, cluster)
		return
	}
	d.Changed = append(d.Changed, cluster)
	for _, change := range answer.Changes {
		d.changes[change] = append(d.changes[change], cluster)
	}
	if slices.ContainsFunc(answer.Changes, func(change fleetv1.ObjectChange) bool { return change.Error != "" }) {
		d.Refused = append(d.Refused, cluster)
	}
	if answer.OmittedChanges > 0 {
		d.Truncated = append(d.Truncated, cluster)
	}
}

// CountUnanswered counts the clusters that were not compared.
func (d *Diff) CountUnanswered() (clusters int) {
	for _, names := range d.Unanswered {
		clusters += len(names)
	}
	return clusters
}

// CountObjects counts an object once for each action, on however many clusters it changes.
func (d *Diff) CountObjects() map[fleetv1.ChangeAction]int {
	objects, counts := sets.New[fleetv1.ObjectChange](), map[fleetv1.ChangeAction]int{}
	for c := range d.changes {
		if object := (fleetv1.ObjectChange{Action: c.Action, Group: c.Group, Kind: c.Kind, Namespace: c.Namespace, Name: c.Name}); !objects.Has(object) {
			objects.Insert(object)
			counts[c.Action]++
		}
	}
	return counts
}

// DiffSection is the changes that exactly these clusters have in common.
type DiffSection struct {
	Clusters []string
	Changes  []fleetv1.ObjectChange
}

// Sections groups change by change rather than cluster by cluster. Otherwise one value that varies
// would repeat all the rest for each cluster. The section with the most clusters comes first.
func (d *Diff) Sections() []*DiffSection {
	byClusters := map[string]*DiffSection{}
	for change, clusters := range d.changes {
		slices.Sort(clusters)
		key := strings.Join(clusters, " ")
		if byClusters[key] == nil {
			byClusters[key] = &DiffSection{Clusters: clusters}
		}
		byClusters[key].Changes = append(byClusters[key].Changes, change)
	}
	for _, section := range byClusters {
		slices.SortFunc(section.Changes, changes.Compare)
	}
	return slices.SortedFunc(maps.Values(byClusters), func(a, b *DiffSection) int {
		return cmp.Or(cmp.Compare(len(b.Clusters), len(a.Clusters)), slices.Compare(a.Clusters, b.Clusters))
	})
}

// VerbOf words an action.
func VerbOf(action fleetv1.ChangeAction) string {
	if action == fleetv1.ChangeRunHook {
		return "run as hook"
	}
	return strings.ToLower(string(action))
}

// Summary is one sentence.
func (d *Diff) Summary() string {
	counts, unanswered := d.CountObjects(), d.CountUnanswered()
	text := fmt.Sprintf("%d of %s would change", len(d.Changed), conditions.Count(len(d.Changed)+len(d.Unchanged)+unanswered, "cluster"))
	separator := ": "
	for _, action := range []fleetv1.ChangeAction{fleetv1.ChangeCreate, fleetv1.ChangeUpdate, fleetv1.ChangeRecreate, fleetv1.ChangePrune, fleetv1.ChangeRunHook} {
		if counts[action] > 0 {
			text, separator = fmt.Sprintf("%s%s%d to %s", text, separator, counts[action], VerbOf(action)), ", "
		}
	}
	if unanswered > 0 {
		text += fmt.Sprintf("; %d unknown", unanswered)
	}
	return text + "."
}
