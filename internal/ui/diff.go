package ui

import (
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/cli/dryrun"
	"github.com/sluice-fleet/sluice/internal/rollout"
	"github.com/sluice-fleet/sluice/internal/runview"
	"github.com/sluice-fleet/sluice/internal/ui/page"
)

const (
	// maxUnaskedDiff is the most clusters that get a DryRun because someone has opened a page.
	maxUnaskedDiff = 100
	maxDiffs       = 16
	diffTimeout    = time.Minute
	// diffLifetime is how old a diff may be that a page begins with.
	diffLifetime = time.Minute
)

// diffs keeps the last few, for all pages. The zero value is ready to use.
type diffs struct {
	mutex  sync.Mutex
	recent []*diff
	signal chan struct{}
}

type diff struct {
	page.Diff

	key    diffKey
	cancel func()
}

// diffKey changes when a run has moved on, so that an earlier diff is not shown beside a later gate.
type diffKey struct {
	run  types.UID
	name types.NamespacedName
	// generation changes with the skips.
	generation int64
	gate       string
	progress   string
	phase      fleetv1.RunPhase
}

func keyOf(run *fleetv1.UpdateRun) diffKey {
	_, gate, _ := rollout.OpenApproval(run)
	return diffKey{run.UID, types.NamespacedName{Namespace: run.Namespace, Name: run.Name}, run.Generation, gate, run.Status.Progress, run.Status.Phase}
}

func (d *diffs) changed() <-chan struct{} {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.signal == nil {
		d.signal = make(chan struct{})
	}
	return d.signal
}

func (d *diffs) update(change func()) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if change(); d.signal != nil {
		close(d.signal)
		d.signal = nil
	}
}

// forgetOld drops the diff of the run at a page if it has failed, or is old.
func (d *diffs) forgetOld(at page.Location) {
	d.update(func() {
		d.recent = slices.DeleteFunc(d.recent, func(old *diff) bool {
			return old.key.name == types.NamespacedName{Namespace: at.Namespace, Name: at.Name} && (old.Err != nil || old.Result != nil && time.Since(old.Began) > diffLifetime)
		})
	})
}

// diffOf returns what is known of a run's diff. With mayBegin, it begins one for a small fleet.
func (s *Server) diffOf(run *fleetv1.UpdateRun, targets []fleetv1.SyncTarget, mayBegin bool) page.Diff {
	s.diffs.mutex.Lock()
	defer s.diffs.mutex.Unlock()
	if i := slices.IndexFunc(s.diffs.recent, func(d *diff) bool { return d.key == keyOf(run) }); i >= 0 {
		return s.diffs.recent[i].Diff
	}
	clusters := runview.ScopeOfDiff(run, targets).Compared
	if mayBegin && len(clusters) > 0 && len(clusters) <= maxUnaskedDiff {
		return s.beginDiff(run, clusters).Diff
	}
	return page.Diff{Clusters: len(clusters)}
}

// beginDiff replaces any other of the run. The caller holds the mutex.
func (s *Server) beginDiff(run *fleetv1.UpdateRun, clusters []string) *diff {
	ctx, cancel := s.detach()
	d := &diff{key: keyOf(run), cancel: cancel, Diff: page.Diff{Clusters: len(clusters), Began: time.Now()}}
	kept := []*diff{d}
	for _, other := range s.diffs.recent {
		if other.key.run == run.UID || len(kept) == maxDiffs {
			other.cancel()
		} else {
			kept = append(kept, other)
		}
	}
	s.diffs.recent = kept
	s.background.Go(func() {
		defer cancel()
		found := runview.NewDiff()
		client := dryrun.Client{Hub: s.Hub, Labels: s.runs(s.Hub).Labels(run.Spec.PlacementName), Timeout: diffTimeout}
		err := client.Ask(ctx, run, clusters, func(answer *fleetv1.DryRun) {
			found.Add(answer.Spec.TargetName, &answer.Status)
			s.diffs.update(func() { d.Answered++ })
		})
		s.diffs.update(func() {
			if d.Err = s.Hub.Explain(err); err == nil {
				d.Result, d.Sections = found, found.Sections()
			}
		})
	})
	return d
}
