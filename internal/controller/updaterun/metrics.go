package updaterun

import (
	"errors"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/rollout"
)

// Metrics are the UpdateRun metrics.
type Metrics struct {
	starts, stops *prometheus.CounterVec
	phase         *prometheus.GaugeVec
	updates       *prometheus.HistogramVec

	mutex sync.Mutex
	// series holds the label values of each run's one phase series.
	series map[client.ObjectKey][4]string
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
		phase: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: "sluice_updaterun_phase",
			Help: "1 for the phase that a run is in.",
		}, []string{"namespace", "placement", "name", "phase"}),
		updates: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "sluice_updaterun_cluster_update_duration_seconds",
			Help:    "Time from a cluster's admission to its result.",
			Buckets: []float64{0.1, 0.5, 1, 5, 15, 30, 60, 120, 300, 600, 1800, 3600},
		}, []string{"namespace", "placement", "result"}),
		series: map[client.ObjectKey][4]string{},
	}
	return m, errors.Join(registry.Register(m.starts), registry.Register(m.stops), registry.Register(m.phase), registry.Register(m.updates))
}

// track shows the run's phase.
func (m *Metrics) track(run *fleetv1.UpdateRun) {
	if run.Status.Phase == "" {
		return
	}
	// A counter that first appears at 1 is invisible to increase().
	m.starts.WithLabelValues(run.Namespace, run.Spec.PlacementName)
	m.stops.WithLabelValues(run.Namespace, run.Spec.PlacementName)

	m.mutex.Lock()
	defer m.mutex.Unlock()
	key := client.ObjectKeyFromObject(run)
	series := [4]string{run.Namespace, run.Spec.PlacementName, run.Name, string(run.Status.Phase)}
	if old := m.series[key]; old != series {
		m.phase.DeleteLabelValues(old[:]...)
		m.phase.WithLabelValues(series[:]...).Set(1)
		m.series[key] = series
	}
}

func (m *Metrics) forget(key client.ObjectKey) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	old := m.series[key]
	m.phase.DeleteLabelValues(old[:]...)
	delete(m.series, key)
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
