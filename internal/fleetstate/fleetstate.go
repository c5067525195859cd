// Package fleetstate exports the state of the fleet as metrics. It reads the manager's cache at
// each scrape, so no series can outlive its object.
package fleetstate

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

const readTimeout = 5 * time.Second

var (
	targetReady = prometheus.NewDesc("sluice_synctarget_ready",
		"1 while a SyncTarget is Ready, and otherwise 0.", []string{"namespace", "name", "reason"}, nil)
	runWaiting = prometheus.NewDesc("sluice_updaterun_waiting",
		"1 while a run is Pending or Waiting.", []string{"namespace", "placement", "name", "reason"}, nil)
	deliveries = prometheus.NewDesc("sluice_deliveries",
		"A Placement's Deliveries, by the status of Applied and the reason of Ready.", []string{"namespace", "placement", "applied", "reason"}, nil)
)

// Collector is a manager's Runnable, so that only the leader exports these series.
type Collector struct {
	Cache    client.Reader
	Registry prometheus.Registerer
}

// Start exports the series until ctx ends.
func (c *Collector) Start(ctx context.Context) error {
	if err := c.Registry.Register(c); err != nil {
		return err
	}
	defer c.Registry.Unregister(c)
	<-ctx.Done()
	return nil
}

// Describe is part of prometheus.Collector.
func (c *Collector) Describe(out chan<- *prometheus.Desc) {
	out <- targetReady
	out <- runWaiting
	out <- deliveries
}

// Collect is part of prometheus.Collector.
func (c *Collector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
	defer cancel()
	targets, runs, sent := &fleetv1.SyncTargetList{}, &fleetv1.UpdateRunList{}, &fleetv1.DeliveryList{}
	for series, list := range map[*prometheus.Desc]client.ObjectList{targetReady: targets, runWaiting: runs, deliveries: sent} {
		err := c.Cache.List(ctx, list, client.UnsafeDisableDeepCopy)
		// A kind is not cached when --controllers leaves out all that watch it.
		if _, unwatched := errors.AsType[*cache.ErrResourceNotCached](err); err != nil && !unwatched {
			out <- prometheus.NewInvalidMetric(series, err)
		}
	}
	collectTargets(out, targets.Items)
	collectRuns(out, runs.Items)
	collectDeliveries(out, sent.Items)
}

func collectTargets(out chan<- prometheus.Metric, targets []fleetv1.SyncTarget) {
	for i := range targets {
		target, value := &targets[i], 0.0
		ready := conditions.Get(target.Status.Conditions, fleetv1.SyncTargetConditionReady)
		if ready.IsTrue() {
			value = 1
		}
		out <- prometheus.MustNewConstMetric(targetReady, prometheus.GaugeValue, value, target.Namespace, target.Name, string(ready.Reason))
	}
}

func collectRuns(out chan<- prometheus.Metric, runs []fleetv1.UpdateRun) {
	for i := range runs {
		run := &runs[i]
		var cause conditions.State
		switch run.Status.Phase {
		case fleetv1.RunPending:
			cause = conditions.Get(run.Status.Conditions, fleetv1.StagedUpdateRunConditionInitialized)
		case fleetv1.RunWaiting:
			cause = conditions.Get(run.Status.Conditions, fleetv1.StagedUpdateRunConditionProgressing)
		default:
			continue
		}
		out <- prometheus.MustNewConstMetric(runWaiting, prometheus.GaugeValue, 1, run.Namespace, run.Spec.PlacementName, run.Name, string(cause.Reason))
	}
}

// collectDeliveries counts them, since there is one for every pair of a Placement and a cluster.
func collectDeliveries(out chan<- prometheus.Metric, sent []fleetv1.Delivery) {
	counts := map[[4]string]float64{}
	for i := range sent {
		delivery := &sent[i]
		applied := conditions.GetAt(delivery.Status.Conditions, fleetv1.DeliveryConditionApplied, delivery.Generation)
		ready := conditions.GetAt(delivery.Status.Conditions, fleetv1.DeliveryConditionReady, delivery.Generation)
		if !applied.IsPresent() {
			applied.Status = metav1.ConditionUnknown
		}
		counts[[4]string{delivery.Namespace, delivery.Spec.PlacementName, string(applied.Status), string(ready.Reason)}]++
	}
	for labels, count := range counts {
		out <- prometheus.MustNewConstMetric(deliveries, prometheus.GaugeValue, count, labels[:]...)
	}
}
