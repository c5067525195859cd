package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/sluice-fleet/sluice/test/controlplane"
)

// writes counts write requests by resource, refused ones too.
type writes map[string]int

// eachCounter reads one of the API server's own metrics.
func eachCounter(ctx context.Context, config *rest.Config, name string, visit func(labels map[string]string, value int)) error {
	server, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	text, err := server.RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)
	if err != nil {
		return err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(text))
	for _, metric := range families[name].GetMetric() {
		labels := map[string]string{}
		for _, label := range metric.GetLabel() {
			labels[label.GetName()] = label.GetValue()
		}
		visit(labels, int(metric.GetCounter().GetValue()))
	}
	return err
}

// countRequests returns those of ServiceAccounts, which have a FlowSchema to themselves.
func countRequests(ctx context.Context, clusters []*controlplane.Cluster) (total int, err error) {
	for _, cluster := range clusters {
		err = errors.Join(err, eachCounter(ctx, cluster.Config, "apiserver_flowcontrol_dispatched_requests_total", func(labels map[string]string, value int) {
			if labels["flow_schema"] == "service-accounts" {
				total += value
			}
		}))
	}
	return total, err
}

func countWrites(ctx context.Context, config *rest.Config) (writes, error) {
	counts := writes{}
	return counts, eachCounter(ctx, config, "apiserver_request_total", func(labels map[string]string, value int) {
		// The API server renews a Lease of its own, so a scenario that needs Leases counts them itself.
		if slices.Contains([]string{"POST", "PUT", "PATCH", "APPLY", "DELETE"}, labels["verb"]) && labels["resource"] != "leases" {
			counts[labels["resource"]] += value
		}
	})
}

// writesDuring returns the writes that a cluster saw while do ran.
func writesDuring(ctx context.Context, config *rest.Config, do func() error) (writes, error) {
	before, err := countWrites(ctx, config)
	if err == nil {
		err = do()
	}
	if err != nil {
		return nil, err
	}
	after, err := countWrites(ctx, config)
	for resource, n := range before {
		if after[resource] -= n; after[resource] == 0 {
			delete(after, resource)
		}
	}
	return after, err
}

func (w writes) total() (total int) {
	for _, n := range w {
		total += n
	}
	return total
}

// usage is what a process has consumed so far.
type usage struct {
	cpu             time.Duration
	nowMiB, peakMiB float64
	// privateMiB leaves out the program's text, which the pods on one node share.
	privateMiB float64
}

// cpuClockOf is Linux's clock_getcpuclockid.
func cpuClockOf(pid int) int32 { return int32(^pid<<3 | 2) }

func usageOf(pid int) (usage, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return usage{}, fmt.Errorf("the benchmark needs /proc: %w", err)
	}
	// The process's own figure comes in ticks of 10 ms, which is too coarse for one that is idle.
	var cpu unix.Timespec
	if err := unix.ClockGettime(cpuClockOf(pid), &cpu); err != nil {
		return usage{}, err
	}
	status, err := process.NewStatus()
	const mib = 1 << 20
	return usage{
		cpu:    time.Duration(cpu.Nano()),
		nowMiB: float64(status.VmRSS) / mib, peakMiB: float64(status.VmHWM) / mib, privateMiB: float64(status.RssAnon) / mib,
	}, err
}
