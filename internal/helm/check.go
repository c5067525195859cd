package helm

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	"k8s.io/apimachinery/pkg/util/sets"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/child"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/manifest"
	"github.com/sluice-fleet/sluice/internal/redact"
)

// Each check loads the chart again, so only so many are made. A syncer checks its own values in any case.
const (
	maxChecks = 64
	// maxVariableChecks bounds those for targets that differ from an earlier one only in their variables.
	maxVariableChecks = 16
)

type checkInput struct {
	Files map[string][]byte
	Cases []checkCase
}

type checkCase struct {
	Target string
	Values encodedValues
}

// CheckTask checks values against a chart's schemas. It returns how many cases it has checked.
var CheckTask = child.Task[checkInput, int]{Name: "checking the values", Timeout: time.Minute, Run: func(_ context.Context, in checkInput, _ child.Ask) (int, error) {
	for _, c := range in.Cases {
		chart, values, err := loadWith(in.Files, c.Values)
		if err == nil {
			values, err = commonutil.CoalesceValues(chart, values)
		}
		if err != nil {
			return 0, conditions.Problemf(fleetv1.ReasonInvalidValues, "for SyncTarget %s: %v", c.Target, err)
		}
		if err := checkSchemas(chart, values, nil); err != nil {
			return 0, conditions.Prefix("for SyncTarget "+c.Target, err)
		}
	}
	return len(in.Cases), nil
}}

// Check refuses the values that one of targets would get, if they do not fit a chart's schema.
func Check(ctx context.Context, process *child.Process, bundle manifest.Bundle, snapshot *fleetv1.ResourceSnapshotSpec, targets []*fleetv1.SyncTarget) error {
	if !slices.ContainsFunc(bundle.Charts, mayHaveSchema) {
		return nil
	}
	inputs := make([]checkInput, len(bundle.Charts))
	for target, content := range distinctContents(snapshot, targets) {
		charts, err := bundle.ChartsFor(content)
		if err != nil {
			return conditions.Problemf(fleetv1.ReasonInvalidValues, "for SyncTarget %s: %v", target, err)
		}
		for i, chart := range charts {
			inputs[i] = checkInput{chart.Files, append(inputs[i].Cases, checkCase{target, encodeValues(chart.Values)})}
		}
	}
	for i, in := range inputs {
		if _, err := CheckTask.Call(ctx, process, in, nil); err != nil {
			return explain(err, fleetv1.ReasonInvalidSource, bundle.Charts[i].Secrets())
		}
	}
	return nil
}

func mayHaveSchema(chart manifest.Chart) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(chart.Files)), func(name string) bool { return path.Base(name) == schemaFile || path.Ext(name) == ".tgz" })
}

// distinctContents yields the first target with each content. It passes over one that lacks a variable,
// which matters only if the run does not skip it.
func distinctContents(snapshot *fleetv1.ResourceSnapshotSpec, targets []*fleetv1.SyncTarget) iter.Seq2[string, fleetv1.DeliveryContent] {
	return func(yield func(string, fleetv1.DeliveryContent) bool) {
		contents, overrides := sets.New[string](), sets.New[string]()
		for _, target := range targets {
			content, err := manifest.Resolve(snapshot, target)
			id, combination := manifest.ContentID(content), fmt.Sprint(content.Overrides)
			if err != nil || contents.Has(id) || overrides.Has(combination) && contents.Len()-overrides.Len() >= maxVariableChecks {
				continue
			}
			overrides.Insert(combination)
			if contents.Insert(id).Len() > maxChecks || !yield(target.Name, content) {
				return
			}
		}
	}
}

// explain makes a [conditions.Problem] of a limit that a child has reached, and takes secrets out of any Problem.
func explain(err error, limitReason conditions.Reason, secrets []string) error {
	if child.IsLimit(err) {
		return conditions.Problemf(limitReason, "%v", err)
	}
	if problem, isProblem := conditions.FromProblem(err); isProblem {
		var values redact.Values
		values.Add(secrets...)
		return conditions.Problemf(problem.Reason, "%s", strings.Join(strings.Fields(values.Redact(problem.Message)), " "))
	}
	return err
}
