package runner

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	tfjson "github.com/hashicorp/terraform-json"
	corev1 "k8s.io/api/core/v1"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/runner/state"
)

// journal follows the creates of an apply. OpenTofu saves its state at most every 20 s, so after
// a kill this is the only trace of what it made.
//
// OpenTofu does not wait for an entry to be stored. That is why planned creates are entries too.
type journal struct {
	mutex   sync.Mutex
	creates map[string]state.Create
	changed chan struct{}
}

// expect starts the journal with a plan's creates.
func (j *journal) expect(plan *tfjson.Plan, before state.Tofu) {
	j.creates, j.changed = map[string]state.Create{}, make(chan struct{}, 1)
	for _, change := range plan.ResourceChanges {
		if change.Mode == tfjson.ManagedResourceMode && slices.Contains(change.Change.Actions, tfjson.ActionCreate) {
			create := state.Create{Progress: infrav1.CreatePlanned}
			if id, found := before.IDs[change.Address]; found {
				create.Replaces = &id
			}
			j.creates[change.Address] = create
		}
	}
}

// begun reports whether there was a plan to carry out.
func (j *journal) begun() bool { return j.creates != nil }

func (j *journal) note(address string, progress infrav1.CreateProgress, id string) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	j.creates[address] = state.Create{Progress: progress, ID: id, Replaces: j.creates[address].Replaces}
	select {
	case j.changed <- struct{}{}:
	default:
	}
}

// storeOnChange stores the journal whenever it has changed, until stop. If it cannot, it calls abort.
func (j *journal) storeOnChange(ctx context.Context, s *store, abort context.CancelCauseFunc) (stop func()) {
	var writer sync.WaitGroup
	writer.Go(func() {
		for range j.changed {
			if err := s.update(context.WithoutCancel(ctx), func(_ *corev1.Secret, record *state.Record) error {
				record.Run.Journal = j.entries()
				return nil
			}); err != nil {
				abort(fmt.Errorf("noting what OpenTofu creates: %w", err))
				return
			}
		}
	})
	return func() {
		close(j.changed)
		writer.Wait()
	}
}

// dropResolved drops the creates whose result is known, once OpenTofu's output has been read to its end. After
// an orderly end, that is everything: it has saved all that it made.
func (j *journal) dropResolved(orderly bool) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	maps.DeleteFunc(j.creates, func(_ string, create state.Create) bool { return orderly || create.Progress == infrav1.CreatePlanned })
}

func (j *journal) entries() map[string]state.Create {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	return maps.Clone(j.creates)
}
