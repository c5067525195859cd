package workspace

import (
	"errors"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/runner/state"
)

// Metrics are the WorkspaceTemplateApply metrics.
type Metrics struct {
	failing *prometheus.GaugeVec
	runs    *prometheus.CounterVec

	mutex   sync.Mutex
	reasons map[client.ObjectKey]conditions.Reason
}

// NewMetrics registers the WorkspaceTemplateApply metrics.
func NewMetrics(registry prometheus.Registerer) (*Metrics, error) {
	m := &Metrics{
		failing: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: "sluice_workspace_failing",
			Help: "1 while a WorkspaceTemplateApply is failing.",
		}, []string{"namespace", "name", "reason"}),
		runs: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "sluice_workspace_runs_total",
			Help: "Runs of OpenTofu that have ended.",
		}, []string{"namespace", "operation", "result"}),
		reasons: map[client.ObjectKey]conditions.Reason{},
	}
	return m, errors.Join(registry.Register(m.failing), registry.Register(m.runs))
}

// track shows why an apply is failing, or with "" that it is not.
func (m *Metrics) track(apply client.ObjectKey, reason conditions.Reason) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.reasons[apply] == reason {
		return
	}
	m.failing.DeleteLabelValues(apply.Namespace, apply.Name, string(m.reasons[apply]))
	delete(m.reasons, apply)
	if reason != "" {
		m.failing.WithLabelValues(apply.Namespace, apply.Name, string(reason)).Set(1)
		m.reasons[apply] = reason
	}
}

func (m *Metrics) forget(apply client.ObjectKey) { m.track(apply, "") }

func (m *Metrics) count(namespace string, outcome *state.Outcome) {
	result := "Succeeded"
	if outcome.Error != "" {
		result = "Failed"
	} else if outcome.Held != nil {
		result = "Held"
	}
	m.runs.WithLabelValues(namespace, string(outcome.Operation), result).Inc()
}
