package member

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

// expiringJob is what must be remembered of a Job that its TTL will remove.
type expiringJob struct {
	// Spec is a digest of the manifest's spec. A new label is no reason to run again.
	Spec string `json:"spec"`
	// Attempt is that of the Release which created the Job.
	Attempt string     `json:"attempt,omitempty"`
	Outcome jobOutcome `json:"outcome,omitempty"`
}

type jobOutcome string

const (
	jobComplete jobOutcome = "Complete"
	jobFailed   jobOutcome = "Failed"
)

func (j *expiringJob) exists() bool { return j.Spec != "" }

// note records how the Job ended, if seen shows that. seen may be nil.
func (j *expiringJob) note(seen *sighting) {
	switch {
	case !j.exists() || seen == nil:
	case seen.health.IsTrue():
		j.Outcome = jobComplete
	case seen.health.Reason == fleetv1.ReasonObjectFailed:
		j.Outcome = jobFailed
	}
}

// spent reports whether a Job that is gone has had its run. One that did not complete gets
// another from the next request.
func (j *expiringJob) spent(desired *unstructured.Unstructured, attempt string) bool {
	return j.exists() && j.Spec == digest(desired.Object["spec"]) && (j.Outcome == jobComplete || attempt != "" && attempt == j.Attempt)
}

// health is that of a Job that is gone.
func (j *expiringJob) health() conditions.State {
	switch j.Outcome {
	case jobComplete:
		return conditions.True(fleetv1.ReasonHealthy, "")
	case jobFailed:
		return conditions.False(fleetv1.ReasonObjectFailed, "it failed, and has expired; a new run runs it again")
	}
	return conditions.False(fleetv1.ReasonObjectFailed, "it expired before the syncer saw how it ended; a new run runs it again")
}

// expired returns a Job as it was when the watch saw it go, or nil.
func (c *Cluster) expired(owner Owner, e entry) *sighting {
	if store := c.watches.find(owner, scopeOf(e)); store != nil {
		return store.lastSeen(e.UID)
	}
	return nil
}

func ifUID(seen *sighting, uid types.UID) *sighting {
	if seen == nil || seen.uid != uid {
		return nil
	}
	return seen
}
