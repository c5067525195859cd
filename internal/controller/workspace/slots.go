package workspace

import (
	"context"
	"fmt"
	"slices"
	"sync"

	batchv1 "k8s.io/api/batch/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// line holds the applies that wait for a slot, so that the end of a Job wakes one and not all.
// After a restart, they join it again.
type line struct {
	// launching is held from counting the Jobs until one is added.
	launching sync.Mutex

	mutex   sync.Mutex
	waiting []ctrl.Request
}

func (l *line) join(apply ctrl.Request) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if !slices.Contains(l.waiting, apply) {
		l.waiting = append(l.waiting, apply)
	}
}

// leave returns whose turn it is, if that has changed.
func (l *line) leave(apply ctrl.Request) []ctrl.Request {
	l.mutex.Lock()
	place := slices.Index(l.waiting, apply)
	if place >= 0 {
		l.waiting = slices.Delete(l.waiting, place, place+1)
	}
	l.mutex.Unlock()
	if place != 0 {
		return nil
	}
	return l.head()
}

func (l *line) head() []ctrl.Request {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return slices.Clone(l.waiting[:min(1, len(l.waiting))])
}

// withSlot calls launch if fewer than MaxJobs are unfinished, and otherwise queues the apply.
func (w *workspace) withSlot(ctx context.Context, launch func() error) error {
	// Before counting, or a Job could end in between and wake nobody.
	w.line.join(w.request())
	w.line.launching.Lock()
	defer w.line.launching.Unlock()
	// The cache is enough to say no. It may lack the Job that was created a moment ago.
	for _, reader := range []client.Reader{w.Client, w.Live} {
		jobs := &batchv1.JobList{}
		if err := reader.List(ctx, jobs, client.InNamespace(w.Namespace), client.MatchingLabelsSelector{Selector: JobSelector()}); err != nil {
			return fmt.Errorf("counting the Jobs: %w", err)
		}
		if len(slices.DeleteFunc(jobs.Items, func(job batchv1.Job) bool { return endOf(&job) != nil })) >= w.MaxJobs {
			w.queued = true
			return nil
		}
	}
	return launch()
}
