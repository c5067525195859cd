package main

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/prometheus/procfs"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

// writes counts write requests by resource, refused ones too.
type writes map[string]int

// countWrites reads the API server's own counters.
func countWrites(ctx context.Context, config *rest.Config) (writes, error) {
	server, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	text, err := server.RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)
	if err != nil {
		return nil, err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	counts := writes{}
	for _, metric := range families["apiserver_request_total"].GetMetric() {
		labels := map[string]string{}
		for _, label := range metric.GetLabel() {
			labels[label.GetName()] = label.GetValue()
		}
		// The API server renews a Lease of its own, so a scenario that needs Leases counts them itself.
		if slices.Contains([]string{"POST", "PUT", "PATCH", "APPLY", "DELETE"}, labels["verb"]) && labels["resource"] != "leases" {
			counts[labels["resource"]] += int(metric.GetCounter().GetValue())
		}
	}
	return counts, nil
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
		after[resource] -= n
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

func usageOf(pid int) (usage, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return usage{}, fmt.Errorf("the benchmark needs /proc: %w", err)
	}
	stat, err := process.Stat()
	if err != nil {
		return usage{}, err
	}
	status, err := process.NewStatus()
	const mib = 1 << 20
	return usage{
		cpu:    time.Duration(stat.CPUTime() * float64(time.Second)),
		nowMiB: float64(status.VmRSS) / mib, peakMiB: float64(status.VmHWM) / mib, privateMiB: float64(status.RssAnon) / mib,
	}, err
}
