// Package check is what the manager and the syncers agree on about a Check: what it asks, and what its
// status means. It has no client and no clock.
package check

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/manifest"
)

const (
	// SampleTimeout is how long the queries of one sample have.
	SampleTimeout = 20 * time.Second
	// maxTemplateBytes bounds a Job's spec, which is copied into the run and into each Check.
	maxTemplateBytes = 32 << 10
)

// Key tells a Check from the others of its run.
type Key struct {
	Stage  string
	Side   fleetv1.StageSide
	Type   fleetv1.TaskType
	Target string
}

// KeyOf returns the Key of a Check with this spec.
func KeyOf(spec *fleetv1.CheckSpec) Key {
	return Key{spec.StageName, spec.Side, spec.Type, spec.TargetName}
}

// IsCheck reports whether tasks of a type are carried out through Checks.
func IsCheck(t fleetv1.TaskType) bool { return t == fleetv1.TaskMetric || t == fleetv1.TaskJob }

// Resolve returns a task with a target's variables replaced. Every error is a [conditions.Problem].
func Resolve(task fleetv1.StageTask, target *fleetv1.SyncTarget) (_ fleetv1.StageTask, err error) {
	task = *task.DeepCopy()
	if task.Metric != nil {
		for i := range task.Metric.Queries {
			query := &task.Metric.Queries[i]
			if query.Query, err = substituteQuery(query.Query, target); err != nil {
				return task, asProblem("query "+query.Name, err)
			}
		}
	}
	if task.Job != nil {
		if task.Job.Template.Raw, err = substituteTemplate(task.Job.Template.Raw, target); err != nil {
			return task, asProblem("job.template", err)
		}
	}
	return task, nil
}

func asProblem(about string, err error) error {
	if !conditions.IsProblem(err) {
		err = conditions.Problemf(fleetv1.ReasonInvalidCheck, "%v", err)
	}
	return conditions.Prefix(about, err)
}

// substituteTemplate leaves unknown fields to the member, which may be newer than this binary.
func substituteTemplate(template []byte, target *fleetv1.SyncTarget) ([]byte, error) {
	template, err := manifest.SubstituteJSON(template, target)
	if err != nil {
		return nil, err
	}
	if len(template) > maxTemplateBytes {
		return nil, fmt.Errorf("it has %s, and the limit is %s", conditions.Size(len(template)), conditions.Size(maxTemplateBytes))
	}
	var spec batchv1.JobSpec
	if err := json.Unmarshal(template, &spec); err != nil {
		return nil, err
	}
	if len(spec.Template.Spec.Containers) == 0 {
		return nil, errors.New("it is a Job's spec, so it needs template.spec.containers of its own")
	}
	return template, nil
}

// Result is what a Check means for its run.
type Result int

// The results.
const (
	Undecided Result = iota
	Passed
	// Failed counts against the cluster.
	Failed
	// Unusable can never pass, and says nothing about the cluster.
	Unusable
)

// State returns a Check's condition. Nothing that can change in the spec outdates it.
func State(c *fleetv1.Check) conditions.State {
	return conditions.Get(c.Status.Conditions, fleetv1.CheckConditionPassed)
}

// ResultOf takes nil for a Check that does not exist.
func ResultOf(c *fleetv1.Check) Result {
	if c == nil {
		return Undecided
	}
	switch state := State(c); {
	case state.IsTrue():
		return Passed
	case !state.IsFalse():
		return Undecided
	case state.Reason == fleetv1.ReasonThresholdExceeded || state.Reason == fleetv1.ReasonJobFailed:
		return Failed
	}
	return Unusable
}

// Obstacle says why an undecided Check does not get on. It is empty for one that does, or has no report yet.
func Obstacle(c *fleetv1.Check) string {
	if state := State(c); ResultOf(c) == Undecided && state.Reason != fleetv1.ReasonSampling && state.Reason != fleetv1.ReasonJobRunning {
		return state.Message
	}
	return ""
}

// MaxSampleGap is the longest that the time between two samples may be, and still count as sampled.
func MaxSampleGap(task *fleetv1.MetricTask) time.Duration { return 2 * task.Interval.Duration }

// Allowance is how long an undecided Check may take beyond its stage's timeout: the time that it has been at
// work. It stops growing when a syncer stops reporting. c may be nil.
func Allowance(c *fleetv1.Check) time.Duration {
	switch {
	case c == nil:
		return 0
	case c.Spec.Job != nil && c.Status.Job.UID != "":
		return c.Spec.Job.Timeout.Duration
	}
	task, status := c.Spec.Metric, &c.Status.Metric
	if task == nil {
		return 0
	}
	allowance := time.Duration(status.SampledMilliseconds) * time.Millisecond
	if task.InitialDelay != nil && status.StartTime != nil {
		allowance += task.InitialDelay.Duration
	}
	// The time up to the next sample is not counted yet.
	if status.AnsweredSamples > 0 {
		allowance += MaxSampleGap(task) + SampleTimeout
	}
	return allowance
}

// Margin is how far a value is within a query's thresholds. It is negative for one that fails.
func Margin(query fleetv1.MetricQuery, value float64) float64 {
	margin := math.Inf(1)
	// The API server has checked that each is a number, or absent.
	if least, err := strconv.ParseFloat(string(query.Min), 64); err == nil {
		margin = value - least
	}
	if most, err := strconv.ParseFloat(string(query.Max), 64); err == nil {
		margin = min(margin, most-value)
	}
	return margin
}

// Thresholds returns, for example, "min 1, max 5".
func Thresholds(query fleetv1.MetricQuery) string {
	var parts []string
	if query.Min != "" {
		parts = append(parts, "min "+string(query.Min))
	}
	if query.Max != "" {
		parts = append(parts, "max "+string(query.Max))
	}
	return strings.Join(parts, ", ")
}
