package runs

import (
	"fmt"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
)

// Cause says why a request was refused, so that each caller can word the cure in its own terms.
type Cause int

// The causes. Each says which of a Refusal's fields it sets.
const (
	// RunFinished: Run has ended, and can only be retried.
	RunFinished Cause = iota + 1
	// WrongPhase: Run is not at the point that the request is for.
	WrongPhase
	// UnknownCluster: a name is not among a run's clusters.
	UnknownCluster
	// Downgrade: Placement has shipped a newer snapshot than Snapshot.
	Downgrade
	// RollbackRunning and RollbackFailed: Run is a rollback that has not succeeded.
	RollbackRunning
	RollbackFailed
	// NoEarlierSnapshot: no run of Placement shows what to roll back to.
	NoEarlierSnapshot
	// SnapshotGone: Placement no longer has the snapshot.
	SnapshotGone
	// TooOldToTakeOver: the run that has Placement's lock is the newer one.
	TooOldToTakeOver
	// StartedAndPending: Run would ship whatever its Placement is given next.
	StartedAndPending
)

// Refusal is an error for a request that would not do what its sender means. Nothing was changed.
type Refusal struct {
	Cause          Cause
	Message        string
	Run, Placement string
	Snapshot       int32
}

func (r *Refusal) Error() string { return r.Message }

func refuseRun(cause Cause, run *fleetv1.UpdateRun, format string, args ...any) *Refusal {
	return &Refusal{Cause: cause, Message: fmt.Sprintf(format, args...), Run: run.Name, Placement: run.Spec.PlacementName}
}
