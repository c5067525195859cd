package updaterun

import (
	"errors"

	"github.com/prometheus/client_golang/prometheus"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/rollout"
)

// Metrics count a run's transitions. The gauges are in package statemetrics.
type Metrics struct {
	starts, stops *prometheus.CounterVec
	updates       *prometheus.HistogramVec
}

// NewMetrics registers the UpdateRun metrics.
func NewMetrics(registry prometheus.Registerer) (*Metrics, error) {
	m := &Metrics{
		starts: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "sluice_updaterun_starts_total",
			Help: "Times that a run started or resumed.",
		}, []string{"namespace", "placement"}),
		stops: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "sluice_updaterun_stops_total",
			Help: "Times that a started run was stopped.",
		}, []string{"namespace", "placement"}),
		updates: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "sluice_updaterun_cluster_update_duration_seconds",
			Help:    "Time from a cluster's admission to its result.",
			Buckets: []float64{0.1, 0.5, 1, 5, 15, 30, 60, 120, 300, 600, 1800, 3600},
		}, []string{"namespace", "placement", "result"}),
	}
	return m, errors.Join(registry.Register(m.starts), registry.Register(m.stops), registry.Register(m.updates))
}

// initCounters exports a Placement's counters at 0. increase() misses one that first appears at 1.
func (m *Metrics) initCounters(run *fleetv1.UpdateRun) {
	m.starts.WithLabelValues(run.Namespace, run.Spec.PlacementName)
	m.stops.WithLabelValues(run.Namespace, run.Spec.PlacementName)
}

func (m *Metrics) count(run *fleetv1.UpdateRun, changes rollout.Changes) {
	if changes.Started {
		m.starts.WithLabelValues(run.Namespace, run.Spec.PlacementName).Inc()
	}
	if changes.Stopped {
		m.stops.WithLabelValues(run.Namespace, run.Spec.PlacementName).Inc()
	}
	for _, update := range changes.Updates {
		m.updates.WithLabelValues(run.Namespace, run.Spec.PlacementName, string(update.Result)).Observe(update.Took.Seconds())
	}
}
