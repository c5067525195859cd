package inventory

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

// ExpiringJob is what must be remembered of a Job that its TTL will remove. It is zero for any
// other object.
type ExpiringJob struct {
	// Spec is a digest of the manifest's spec. A new label is no reason to run again.
	Spec string `json:"spec"`
	// Attempt is that of the release which created the Job.
	Attempt string     `json:"attempt,omitempty"`
	Outcome JobOutcome `json:"outcome,omitempty"`
}

// JobOutcome is how a Job ended, or empty if that was not seen.
type JobOutcome string

// The outcomes of a Job.
const (
	JobComplete JobOutcome = "Complete"
	JobFailed   JobOutcome = "Failed"
)

// IsSet reports whether the object is a Job with a TTL.
func (j *ExpiringJob) IsSet() bool { return j.Spec != "" }

// RecordOutcome sets Outcome if the Job's health shows that it has ended.
func (j *ExpiringJob) RecordOutcome(health conditions.State) {
	switch {
	case !j.IsSet():
	case health.Reason == fleetv1.ReasonHealthy:
		j.Outcome = JobComplete
	case health.Reason == fleetv1.ReasonObjectFailed:
		j.Outcome = JobFailed
	}
}

// HasRun reports whether a Job that is gone must not be created again. One that did not complete
// runs again in the next attempt.
func (j *ExpiringJob) HasRun(desired *unstructured.Unstructured, attempt string) bool {
	return j.IsSet() && j.Spec == FieldDigest(desired, "spec") && (j.Outcome == JobComplete || attempt != "" && attempt == j.Attempt)
}
