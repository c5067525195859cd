package helm

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/version"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/child"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/manifest"
)

// Release is what a chart sees as `.Release`, but for its name and namespace.
type Release struct {
	IsInstall bool
	Revision  int
}

// Capabilities are what a chart sees as `.Capabilities`.
type Capabilities struct {
	Version version.Info
	// APIVersions has each `group/version`, and each `group/version/Kind`.
	APIVersions []string
}

// Query is a chart's call of `lookup`. Without a name, it asks for a list.
type Query struct {
	APIVersion, Kind, Namespace, Name string
}

// Cluster is what a chart is rendered for.
type Cluster interface {
	Capabilities(ctx context.Context) (Capabilities, error)
	// Lookup returns an object or a list, or nil if there is none.
	Lookup(ctx context.Context, query Query) (runtime.Unstructured, error)
}

// Render returns a cluster's objects for a bundle with charts. What a retry cannot cure is a [conditions.Problem].
func Render(ctx context.Context, process *child.Process, cluster Cluster, bundle manifest.Bundle, content fleetv1.DeliveryContent, release Release) (manifest.Bundle, error) {
	charts, err := bundle.ChartsFor(content)
	if err != nil {
		return manifest.Bundle{}, conditions.Problemf(fleetv1.ReasonInvalidValues, "%v", err)
	}
	capabilities, err := cluster.Capabilities(ctx)
	if err != nil {
		return manifest.Bundle{}, fmt.Errorf("reading the cluster's capabilities: %w", err)
	}
	var files []manifest.File
	var secrets []string
	for _, chart := range charts {
		secrets = append(secrets, chart.Secrets()...)
		in, answers := renderInput{chart.Files, encodeValues(chart.Values), chart.ReleaseName, bundle.DefaultNamespace, release, capabilities}, &lookups{cluster: cluster}
		rendered, err := RenderTask.Call(ctx, process, in, func(question []byte) ([]byte, error) { return answers.answer(ctx, question) })
		if answers.failure != nil {
			return manifest.Bundle{}, answers.failure
		} else if err != nil {
			return manifest.Bundle{}, explain(err, fleetv1.ReasonRenderFailed, slices.Concat(secrets, answers.secrets))
		}
		// A Secret also has ordinary words, such as a user's name, which would mark half of the chart.
		const minPassword = 10
		files, secrets = append(files, rendered...), append(secrets, slices.DeleteFunc(answers.secrets, func(value string) bool { return len(value) < minPassword })...)
	}
	if bundle, err = bundle.RenderWith(ctx, content, files, secrets); err != nil && ctx.Err() == nil {
		err = explain(conditions.Problemf(fleetv1.ReasonRenderFailed, "%v", err), fleetv1.ReasonRenderFailed, secrets)
	}
	return bundle, err
}

// lookups answers one chart's.
type lookups struct {
	cluster Cluster
	// secrets are the values of the Secrets that the chart has read.
	secrets []string
	// failure is the cluster's and not the chart's, so a retry may cure it.
	failure error
}

func (l *lookups) answer(ctx context.Context, question []byte) ([]byte, error) {
	var query Query
	if err := json.Unmarshal(question, &query); err != nil {
		return nil, err
	}
	found, err := l.cluster.Lookup(ctx, query)
	if err != nil && !conditions.IsProblem(err) {
		l.failure = fmt.Errorf("the chart looks up %s %s: %w", query.Kind, query.Name, err)
	}
	switch found := found.(type) {
	case nil:
		return []byte("{}"), err
	case *unstructured.Unstructured:
		l.secrets = append(l.secrets, manifest.SecretsIn(found)...)
	case *unstructured.UnstructuredList:
		for i := range found.Items {
			l.secrets = append(l.secrets, manifest.SecretsIn(&found.Items[i])...)
		}
	}
	return json.Marshal(found)
}
