package workspace

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice-fleet/sluice/internal/runner/state"
)

// Metrics count the runs of OpenTofu. The gauge is in package statemetrics.
type Metrics struct{ runs *prometheus.CounterVec }

// NewMetrics registers the WorkspaceTemplateApply metrics.
func NewMetrics(registry prometheus.Registerer) (*Metrics, error) {
	m := &Metrics{prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "sluice_workspace_runs_total",
		Help: "Runs of OpenTofu that have ended.",
	}, []string{"namespace", "operation", "result"})}
	return m, registry.Register(m.runs)
}

func (m *Metrics) count(namespace string, outcome *state.Outcome) {
	result := "Succeeded"
	if outcome.Error != "" {
		result = "Failed"
	} else if outcome.PendingPlan != nil {
		result = "Held"
	}
	m.runs.WithLabelValues(namespace, string(outcome.Operation), result).Inc()
}
