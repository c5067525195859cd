package updaterun_test

import (
	"fmt"
	"net"
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	dto "github.com/prometheus/client_model/go"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	. "github.com/sluice-fleet/sluice/test/harness"
)

func label(metric *dto.Metric, name string) string {
	for _, pair := range metric.GetLabel() {
		if pair.GetName() == name {
			return pair.GetValue()
		}
	}
	return ""
}

// series returns this spec's series of a metric.
func series(name string) (found []*dto.Metric) {
	GinkgoHelper()
	families, err := mgr.Registry.Gather()
	Expect(err).NotTo(HaveOccurred())
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			if family.GetName() == name && label(metric, "namespace") == ns.Name {
				found = append(found, metric)
			}
		}
	}
	return found
}

func phaseSeries(r run) func() []string {
	return func() (phases []string) {
		for _, metric := range series("sluice_updaterun_phase") {
			if label(metric, "name") == string(r) && metric.GetGauge().GetValue() == 1 {
				phases = append(phases, label(metric, "phase"))
			}
		}
		return phases
	}
}

type counts struct{ starts, stops, updates int }

func counted() (c counts) {
	for _, metric := range series("sluice_updaterun_starts_total") {
		c.starts += int(metric.GetCounter().GetValue())
	}
	for _, metric := range series("sluice_updaterun_stops_total") {
		c.stops += int(metric.GetCounter().GetValue())
	}
	for _, metric := range series("sluice_updaterun_cluster_update_duration_seconds") {
		c.updates += int(metric.GetHistogram().GetSampleCount())
	}
	return c
}

var _ = Describe("Metrics", func() {
	BeforeEach(func() { givenFleet(1, "a b") })

	It("count each transition once, though every status write first fails and then conflicts", func() {
		r := run("one").initialize()
		attempts := 0
		mgr.Intercept(ns, func(request Request) error {
			defer GinkgoRecover()
			if !request.Is(http.MethodPut, "/updateruns/one/status") {
				return nil
			}
			switch attempts++; attempts % 3 {
			case 1:
				return net.ErrClosed
			case 2:
				ns.Patch(ctx, r.object(), fmt.Sprintf(`{"metadata":{"labels":{"attempt":"%d"}}}`, attempts))
			}
			return nil
		})

		r.start().reaches(fleetv1.RunRunning)
		r.stop().reaches(fleetv1.RunStopping)
		r.finish("a")
		r.reaches(fleetv1.RunStopped)
		r.patch(`{"started":null}`).reaches(fleetv1.RunStopped)
		Eventually(counted).Should(Equal(counts{starts: 1, stops: 1, updates: 1}))

		r.start().finish("b")
		r.reaches(fleetv1.RunSucceeded)
		r.stop().reaches(fleetv1.RunSucceeded)
		mgr.AwaitReconciled(ns)
		Expect(counted()).To(Equal(counts{starts: 2, stops: 1, updates: 2}))
	})

	It("count nothing again after a restart", func() {
		r := run("one").create().start()
		r.finish("a")
		r.reaches(fleetv1.RunRunning, "Succeeded Updating")
		mgr.Restart()
		Eventually(phaseSeries(r)).Should(ConsistOf("Running"))
		mgr.AwaitReconciled(ns)
		Expect(counted()).To(BeZero())
	})

	It("show one phase for a run, and drop it with the run", func() {
		r := run("one").initialize()
		Eventually(phaseSeries(r)).Should(ConsistOf("Initialized"))
		r.start()
		Eventually(phaseSeries(r)).Should(ConsistOf("Running"))
		ns.Delete(ctx, r.object())
		Eventually(func() []*dto.Metric { return series("sluice_updaterun_phase") }).Should(BeEmpty())
	})
})
