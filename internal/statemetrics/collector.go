// Package statemetrics exports all of Sluice's gauges. It reads the manager's cache at each scrape,
// so no series can outlive its object.
package statemetrics

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/provisioning"
)

const readTimeout = 5 * time.Second

var (
	targetReady = prometheus.NewDesc("sluice_synctarget_ready",
		"1 while a SyncTarget is Ready, and otherwise 0.", []string{"namespace", "name", "reason"}, nil)
	runPhase = prometheus.NewDesc("sluice_updaterun_phase",
		"1 for the phase that a run is in.", []string{"namespace", "placement", "name", "phase"}, nil)
	runWaiting = prometheus.NewDesc("sluice_updaterun_waiting",
		"1 while a run is Pending or Waiting.", []string{"namespace", "placement", "name", "reason"}, nil)
	deliveryCount = prometheus.NewDesc("sluice_deliveries",
		"A Placement's Deliveries, by the status of Applied and the reason of Ready.", []string{"namespace", "placement", "applied", "reason"}, nil)
	notifierReady = prometheus.NewDesc("sluice_notifier_ready",
		"0 while a Notifier cannot send, and otherwise 1.", []string{"namespace", "name", "reason"}, nil)
	applyFailing = prometheus.NewDesc("sluice_workspace_failing",
		"1 while a WorkspaceTemplateApply is failing.", []string{"namespace", "name", "reason"}, nil)
)

// Collector is a manager's Runnable, so that only the leader exports these series.
type Collector struct {
	Cache    client.Reader
	Registry prometheus.Registerer
	// WatchFilter is the manager's --watch-filter.
	WatchFilter string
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
	for _, desc := range []*prometheus.Desc{targetReady, runPhase, runWaiting, deliveryCount, notifierReady, applyFailing} {
		out <- desc
	}
}

// Collect is part of prometheus.Collector.
func (c *Collector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
	defer cancel()
	targets, runs, deliveries, applies := &fleetv1.SyncTargetList{}, &fleetv1.UpdateRunList{}, &fleetv1.DeliveryList{}, &infrav1.WorkspaceTemplateApplyList{}
	notifiers := &fleetv1.NotifierList{}
	for desc, list := range map[*prometheus.Desc]client.ObjectList{targetReady: targets, runPhase: runs, deliveryCount: deliveries, notifierReady: notifiers, applyFailing: applies} {
		err := c.Cache.List(ctx, list, client.UnsafeDisableDeepCopy)
		// A kind is not cached when --controllers leaves out all that watch it.
		if _, unwatched := errors.AsType[*cache.ErrResourceNotCached](err); err != nil && !unwatched {
			out <- prometheus.NewInvalidMetric(desc, err)
		}
	}
	collectTargets(out, targets.Items)
	collectRuns(out, runs.Items)
	collectDeliveries(out, deliveries.Items)
	collectNotifiers(out, notifiers.Items)
	c.collectApplies(out, applies.Items)
}

func gauge(desc *prometheus.Desc, value float64, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
}

func collectTargets(out chan<- prometheus.Metric, targets []fleetv1.SyncTarget) {
	for i := range targets {
		target, value := &targets[i], 0.0
		ready := conditions.Get(target.Status.Conditions, fleetv1.SyncTargetConditionReady)
		if ready.IsTrue() {
			value = 1
		}
		out <- gauge(targetReady, value, target.Namespace, target.Name, string(ready.Reason))
	}
}

func collectNotifiers(out chan<- prometheus.Metric, notifiers []fleetv1.Notifier) {
	for i := range notifiers {
		notifier, value := &notifiers[i], 1.0
		ready := conditions.Get(notifier.Status.Conditions, fleetv1.NotifierConditionReady)
		if ready.IsFalse() {
			value = 0
		}
		out <- gauge(notifierReady, value, notifier.Namespace, notifier.Name, string(ready.Reason))
	}
}

func collectRuns(out chan<- prometheus.Metric, runs []fleetv1.UpdateRun) {
	for i := range runs {
		run := &runs[i]
		if run.Status.Phase != "" && run.DeletionTimestamp.IsZero() {
			out <- gauge(runPhase, 1, run.Namespace, run.Spec.PlacementName, run.Name, string(run.Status.Phase))
		}
		var cause conditions.State
		switch run.Status.Phase {
		case fleetv1.RunPending:
			cause = conditions.Get(run.Status.Conditions, fleetv1.StagedUpdateRunConditionInitialized)
		case fleetv1.RunWaiting:
			cause = conditions.Get(run.Status.Conditions, fleetv1.StagedUpdateRunConditionProgressing)
		default:
			continue
		}
		out <- gauge(runWaiting, 1, run.Namespace, run.Spec.PlacementName, run.Name, string(cause.Reason))
	}
}

// collectDeliveries counts them, since there is one for every pair of a Placement and a cluster.
func collectDeliveries(out chan<- prometheus.Metric, deliveries []fleetv1.Delivery) {
	counts := map[[4]string]float64{}
	for i := range deliveries {
		delivery := &deliveries[i]
		applied := conditions.GetAt(delivery.Status.Conditions, fleetv1.DeliveryConditionApplied, delivery.Generation)
		ready := conditions.GetAt(delivery.Status.Conditions, fleetv1.DeliveryConditionReady, delivery.Generation)
		if !applied.IsPresent() {
			applied.Status = metav1.ConditionUnknown
		}
		counts[[4]string{delivery.Namespace, delivery.Spec.PlacementName, string(applied.Status), string(ready.Reason)}]++
	}
	for labels, count := range counts {
		out <- gauge(deliveryCount, count, labels[:]...)
	}
}

func (c *Collector) collectApplies(out chan<- prometheus.Metric, applies []infrav1.WorkspaceTemplateApply) {
	for i := range applies {
		apply := &applies[i]
		if reason := provisioning.FailureReason(&apply.Status); reason != "" && provisioning.IsManaged(apply, c.WatchFilter) {
			out <- gauge(applyFailing, 1, apply.Namespace, apply.Name, string(reason))
		}
	}
}
