package runs

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/names"
	"github.com/sluice-fleet/sluice/internal/rollout"
)

// History is a Placement and its runs. Its methods decide, and have no client.
type History struct {
	Placement *fleetv1.Placement
	// Runs are oldest first.
	Runs []fleetv1.UpdateRun
}

// NewHistory sorts runs in place.
func NewHistory(placement *fleetv1.Placement, runs []fleetv1.UpdateRun) History {
	slices.SortFunc(runs, func(a, b fleetv1.UpdateRun) int {
		return cmp.Or(rollout.InitializedTime(&a).Compare(rollout.InitializedTime(&b).Time), cmp.Compare(numberOf(a.Name), numberOf(b.Name)), cmp.Compare(a.Name, b.Name))
	})
	return History{placement, runs}
}

// NextNumber follows the highest of the runs named PLACEMENT-NUMBER. It counts a deleted run too, if
// the Placement remembers it, so that its name is not used again.
func (h History) NextNumber() int {
	last := 0
	count := func(name string) {
		if number := numberOf(name); name == nameOf(h.Placement.Name, number) {
			last = max(last, number)
		}
	}
	if record := h.Placement.Status.LastRun; record != nil {
		count(record.Name)
	}
	if attempt := h.Placement.Status.LastAttempt; attempt != nil {
		count(attempt.RunName)
	}
	for i := range h.Runs {
		count(h.Runs[i].Name)
	}
	return last + 1
}

func nameOf(placement string, number int) string {
	return names.WithSuffix(placement, strconv.Itoa(number))
}

func numberOf(name string) int {
	number, err := strconv.ParseInt(name[strings.LastIndexByte(name, '-')+1:], 10, 32)
	if err != nil {
		return 0
	}
	return int(number)
}

// Excess returns the runs to delete so that one more fits in revisionHistoryLimit. It leaves those
// that another manager made, that have begun and not ended, or that a rollback would look for.
func (h History) Excess(managedBy string) (excess []*fleetv1.UpdateRun) {
	limit := h.Placement.Spec.RevisionHistoryLimit
	if limit == nil {
		return nil
	}
	needed := sets.New[string]()
	if last := h.Placement.Status.LastRun; last != nil {
		needed.Insert(last.Name)
	}
	// A rollback looks for the last good run, and for the one before it if that is the one to undo.
	if newest := h.lastGoodBefore(math.MaxInt32); newest != nil {
		needed.Insert(newest.Name)
		if earlier := h.lastGoodBefore(newest.Status.ResourceSnapshotIndexUsed); earlier != nil {
			needed.Insert(earlier.Name)
		}
	}
	for i := range max(len(h.Runs)+1-int(*limit), 0) {
		run := &h.Runs[i]
		idle := !rollout.Started(run) && (run.Status.Phase == fleetv1.RunPending || run.Status.Phase == fleetv1.RunInitialized)
		if !needed.Has(run.Name) && run.Labels[ManagedByLabel] == managedBy && (idle || rollout.Finished(run)) {
			excess = append(excess, run)
		}
	}
	return excess
}

// CheckSafeToEdit refuses while a run is started and has no snapshot yet. That run would take new
// manifests and ship them, before anyone has seen their diff.
func (h History) CheckSafeToEdit() error {
	for i := range h.Runs {
		if run := &h.Runs[i]; rollout.Started(run) && !rollout.Initialized(run) && !rollout.Finished(run) && takesAnyContent(run) {
			return refuseRun(StartedAndPending, run, "run %s is started and Pending, so it could ship this release at once", run.Name)
		}
	}
	return nil
}

func takesAnyContent(run *fleetv1.UpdateRun) bool {
	return run.Spec.ResourceSnapshotIndex == nil && !run.Spec.CatchUp && run.Annotations[fleetv1.ContentAnnotation] == ""
}

// lastRun returns the run that last locked the Placement, unless it has been deleted.
func (h History) lastRun() *fleetv1.UpdateRun {
	for i := range h.Runs {
		if last := h.Placement.Status.LastRun; last != nil && last.UID == h.Runs[i].UID {
			return &h.Runs[i]
		}
	}
	return nil
}

// lastGoodBefore returns the newest run that succeeded with a snapshot older than index. So a second
// rollback goes further back, rather than to what the first one undid.
func (h History) lastGoodBefore(index int32) *fleetv1.UpdateRun {
	for i := range slices.Backward(h.Runs) {
		if run := &h.Runs[i]; rollout.IsRelease(run) && run.Status.ResourceSnapshotIndexUsed < index {
			return run
		}
	}
	return nil
}
