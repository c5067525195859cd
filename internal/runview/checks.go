package runview

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/check"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/rollout"
)

// CheckState is how a query or a Job stands on a cluster. The most urgent comes first.
type CheckState int

// The states.
const (
	CheckFailed CheckState = iota
	// CheckFailing has failed a sample, within its failureLimit.
	CheckFailing
	CheckNoAnswer
	CheckCancelled
	CheckRunning
	CheckPassed
)

func (s CheckState) String() string {
	return [...]string{"Failed", "Failing", "NoAnswer", "Cancelled", "Running", "Passed"}[s]
}

// CheckRow is one query of a Metric task, or a Job task, on the cluster where it does worst.
type CheckRow struct {
	Stage string
	Side  fleetv1.StageSide
	// Name is the query's, or "Job".
	Name    string
	State   CheckState
	Cluster string
	// Value and Series are empty without an answer, and Thresholds for a Job.
	Value, Series, Thresholds string
	// Detail is the query as it was sent, or how the Job stands, with the end of its log.
	Detail string

	// Query is nil for a Job. Samples are the last ones that had a number, oldest first.
	Query   *fleetv1.MetricQuery
	Samples []Sample

	margin float64
}

// Sample is one value of a query.
type Sample struct {
	Time   time.Time
	Value  float64
	Failed bool
}

func samplesOf(c *fleetv1.Check, query int) (samples []Sample) {
	for _, sample := range c.Status.Metric.Samples {
		if query >= len(sample.Values) {
			continue
		}
		if value, err := strconv.ParseFloat(sample.Values[query], 64); err == nil && !math.IsNaN(value) && !math.IsInf(value, 0) {
			samples = append(samples, Sample{sample.Time.Time, value, check.Margin(c.Spec.Metric.Queries[query], value) < 0})
		}
	}
	slices.SortFunc(samples, func(a, b Sample) int { return a.Time.Compare(b.Time) })
	return samples
}

// CheckRows returns those of every task that has a report, in the run's order.
func (s Status) CheckRows() (rows []CheckRow) {
	byTask := map[check.Key][]*fleetv1.Check{}
	for _, name := range slices.Sorted(maps.Keys(s.Checks)) {
		if c := s.Checks[name]; c.Spec.RunUID == s.Run.UID && check.State(c).IsPresent() {
			key := check.Key{Stage: c.Spec.StageName, Side: c.Spec.Side, Type: c.Spec.Type}
			byTask[key] = append(byTask[key], c)
		}
	}
	for _, stage := range rollout.Stages(&s.Run.Status) {
		for _, side := range []fleetv1.StageSide{fleetv1.SideBefore, fleetv1.SideAfter} {
			for _, taskType := range []fleetv1.TaskType{fleetv1.TaskMetric, fleetv1.TaskJob} {
				rows = append(rows, worstRows(byTask[check.Key{Stage: stage.StageName, Side: side, Type: taskType}])...)
			}
		}
	}
	return rows
}

// worstRows takes the Checks of one task.
func worstRows(checks []*fleetv1.Check) (worst []CheckRow) {
	for _, c := range checks {
		for i, row := range rowsOf(c) {
			if i == len(worst) {
				worst = append(worst, row)
			} else if cmp.Or(cmp.Compare(row.State, worst[i].State), cmp.Compare(row.margin, worst[i].margin)) < 0 {
				worst[i] = row
			}
		}
	}
	return worst
}

func rowsOf(c *fleetv1.Check) (rows []CheckRow) {
	state := check.State(c)
	base := CheckRow{Stage: c.Spec.StageName, Side: c.Spec.Side, Cluster: c.Spec.TargetName, State: checkStateOf(c)}
	if c.Spec.Metric == nil {
		base.Name, base.Detail = string(c.Spec.Type), state.Message
		return []CheckRow{base}
	}
	for i, query := range c.Spec.Metric.Queries {
		row, last := base, fleetv1.QueryStatus{}
		if i < len(c.Status.Metric.Queries) {
			last = c.Status.Metric.Queries[i]
		}
		row.Name, row.Thresholds, row.Detail, row.Value, row.Series = query.Name, check.Thresholds(query), query.Query, last.Value, last.Series
		row.Query, row.Samples = &query, samplesOf(c, i)
		row.State, row.margin = queryState(base.State, state, last.Result), math.Inf(1)
		if value, err := strconv.ParseFloat(last.Value, 64); err == nil {
			row.margin = check.Margin(query, value)
		}
		rows = append(rows, row)
	}
	return rows
}

func checkStateOf(c *fleetv1.Check) CheckState {
	switch state := check.State(c); {
	case state.IsTrue():
		return CheckPassed
	case state.IsFalse():
		return CheckFailed
	case state.Reason == fleetv1.ReasonCancelled:
		return CheckCancelled
	case check.Obstacle(c) != "":
		return CheckNoAnswer
	}
	return CheckRunning
}

// queryState keeps one query's trouble from being shown against the others.
func queryState(whole CheckState, state conditions.State, last fleetv1.QueryResult) CheckState {
	switch {
	case last == fleetv1.QueryFail && whole != CheckFailed:
		return CheckFailing
	case last == fleetv1.QueryNoAnswer && state.Reason != fleetv1.ReasonInvalidCheck:
		return CheckNoAnswer
	case last == fleetv1.QueryPass && whole == CheckFailed:
		return CheckCancelled
	case last == fleetv1.QueryPass && whole == CheckNoAnswer:
		return CheckRunning
	}
	return whole
}

// checkTimeLeft returns how long the slowest of a Metric task's Checks still has to be sampled.
func (s Status) checkTimeLeft(stage string, side fleetv1.StageSide) (left time.Duration) {
	for _, c := range s.Checks {
		if task := c.Spec.Metric; c.Spec.RunUID == s.Run.UID && c.Spec.StageName == stage && c.Spec.Side == side && task != nil && task.Duration != nil &&
			check.ResultOf(c) == check.Undecided {
			left = max(left, task.Duration.Duration-time.Duration(c.Status.Metric.SampledMilliseconds)*time.Millisecond)
		}
	}
	return left
}
