package checks

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/check"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/escape"
)

const (
	keptSamples    = 30
	maxSeriesBytes = 200
)

// sample has an answer for each of a task's queries.
type sample struct {
	began, ended time.Time
	answers      []answer
}

// record adds a sample to status, and returns how the Check then stands.
func record(task *fleetv1.MetricTask, status *fleetv1.MetricStatus, s sample) conditions.State {
	last, wasAnswered := lastSampleTime(status), isAnswered(status)
	kept := fleetv1.MetricSample{Time: metav1.NewMicroTime(s.ended)}
	var failure, obstacle conditions.State
	var values []string
	status.Queries = nil
	for i, query := range task.Queries {
		result, state := judge(query, s.answers[i], task.NoData)
		status.Queries, kept.Values = append(status.Queries, result), append(kept.Values, result.Value)
		values = append(values, fmt.Sprintf("%s is %s (%s)", query.Name, cmp.Or(result.Value, "absent"), check.Thresholds(query)))
		switch {
		case result.Result == fleetv1.QueryFail:
			failure = cmp.Or(failure, state)
		case state.IsFalse() || !obstacle.IsPresent():
			obstacle = state
		}
	}
	status.Samples = append(status.Samples[max(len(status.Samples)+1-keptSamples, 0):], kept)
	if gap := s.began.Sub(last); wasAnswered && isAnswered(status) && gap >= 0 && gap <= check.MaxSampleGap(task) {
		status.SampledMilliseconds += s.ended.Sub(last).Milliseconds()
	}
	if isAnswered(status) {
		status.AnsweredSamples++
	}
	if failure.IsPresent() {
		status.FailedSamples++
	}
	summary := strings.Join(values, ", ")
	if status.FailedSamples > 0 {
		summary += fmt.Sprintf("; %s failed, of %d that may", conditions.Count(status.FailedSamples, "sample"), task.FailureLimit)
	}
	switch {
	case status.FailedSamples > task.FailureLimit:
		return failure
	case obstacle.IsPresent():
		return obstacle
	case failure.IsPresent() || task.Duration != nil && status.SampledMilliseconds < task.Duration.Milliseconds():
		return conditions.Unknown(fleetv1.ReasonSampling, "%s", summary)
	}
	return conditions.True(fleetv1.ReasonPassed, "%s", summary)
}

// judge returns the Check's state too, unless the query passes. That is Unknown where a later sample may be answered.
func judge(query fleetv1.MetricQuery, a answer, noData fleetv1.NoDataPolicy) (fleetv1.QueryStatus, conditions.State) {
	status := fleetv1.QueryStatus{Name: query.Name, Query: query.Query, Result: fleetv1.QueryNoAnswer}
	describe := func(state conditions.State) conditions.State {
		state.Message = fmt.Sprintf("%s: %s; the query is %s", query.Name, state.Message, escape.Line(query.Query))
		return state
	}
	if problem, isProblem := conditions.FromProblem(a.err); isProblem {
		if problem.Reason != fleetv1.ReasonInvalidCheck {
			problem.Status = metav1.ConditionUnknown
		}
		return status, describe(problem)
	}
	worst, found := worstOf(query, a.series), "no series"
	if worst != nil {
		status.Value = formatValue(query, float64(worst.Value))
		if found = status.Value; len(worst.Metric) > 0 {
			status.Series = conditions.Truncate(escape.Line(worst.Metric.String()), maxSeriesBytes)
			found += " for " + status.Series
		}
	}
	switch {
	case worst == nil && noData != fleetv1.NoDataPass, worst != nil && !isFinite(worst):
		return status, describe(conditions.Unknown(fleetv1.ReasonNoData, "it returns %s", found))
	case worst != nil && check.Margin(query, float64(worst.Value)) < 0:
		status.Result = fleetv1.QueryFail
		return status, describe(conditions.False(fleetv1.ReasonThresholdExceeded, "%s is past its threshold (%s)", found, check.Thresholds(query)))
	case a.incomplete != "":
		return status, describe(conditions.Unknown(fleetv1.ReasonNoData, "the answer may lack series: %s", a.incomplete))
	}
	status.Result = fleetv1.QueryPass
	return status, conditions.State{}
}

// worstOf returns the series that fails by most, or else one that is no number, or else the one that passes by least.
func worstOf(query fleetv1.MetricQuery, all model.Vector) *model.Sample {
	if len(all) == 0 {
		return nil
	}
	margin := func(series *model.Sample) float64 {
		if !isFinite(series) {
			return -math.SmallestNonzeroFloat64
		}
		return check.Margin(query, float64(series.Value))
	}
	// By name too, since a server returns them in any order, and each new message is a write to the run.
	return slices.MinFunc(all, func(a, b *model.Sample) int {
		if order := cmp.Compare(margin(a), margin(b)); order != 0 || a.Metric.Equal(b.Metric) {
			return order
		} else if a.Metric.Before(b.Metric) {
			return -1
		}
		return 1
	})
}

func isFinite(series *model.Sample) bool {
	return !math.IsNaN(float64(series.Value)) && !math.IsInf(float64(series.Value), 0)
}

// formatValue rounds, but not to the other side of a threshold.
func formatValue(query fleetv1.MetricQuery, value float64) string {
	const digits = 6
	text := strconv.FormatFloat(value, 'g', digits, 64)
	if rounded, _ := strconv.ParseFloat(text, 64); check.Margin(query, rounded) < 0 != (check.Margin(query, value) < 0) {
		return strconv.FormatFloat(value, 'g', -1, 64)
	}
	return text
}

func lastSampleTime(status *fleetv1.MetricStatus) time.Time {
	if len(status.Samples) == 0 {
		return time.Time{}
	}
	return status.Samples[len(status.Samples)-1].Time.Time
}

func isAnswered(status *fleetv1.MetricStatus) bool {
	return len(status.Queries) > 0 && !slices.ContainsFunc(status.Queries, func(query fleetv1.QueryStatus) bool { return query.Result == fleetv1.QueryNoAnswer })
}
