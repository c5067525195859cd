package checks_test

import (
	"io"
	"math"
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/check"
	"github.com/sluice-fleet/sluice/internal/credentials"
	"github.com/sluice-fleet/sluice/internal/keys"
	. "github.com/sluice-fleet/sluice/test/harness"
	"github.com/sluice-fleet/sluice/test/servers"
)

const (
	oddTeam  = `a"} or vector(0) #.\`
	interval = 30 * time.Second
)

func metric(address string, query fleetv1.MetricQuery) *fleetv1.MetricTask {
	query.Name = "errors"
	return &fleetv1.MetricTask{Address: address, Queries: []fleetv1.MetricQuery{query}}
}

func createMetric(task *fleetv1.MetricTask) {
	GinkgoHelper()
	create(fleetv1.StageTask{Type: fleetv1.TaskMetric, Metric: task})
}

var _ = Describe("A Metric check on Prometheus", Ordered, ContinueOnFailure, func() {
	var server *servers.Prometheus
	BeforeAll(func() {
		errorRate := prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: "error_rate"}, []string{"team"})
		for team, rate := range map[string]float64{"cart": 0.001, "search": 0.25, "idle": math.NaN(), oddTeam: 0.5} {
			errorRate.WithLabelValues(team).Set(rate)
		}
		server = StartPrometheus(ctx, errorRate)
		createMetric(metric(server.URL, fleetv1.MetricQuery{Query: "count(error_rate)", Min: "4"}))
		Eventually(after).WithArguments(interval).WithPolling(200*time.Millisecond).Should(HaveCondition(passed, "True", fleetv1.ReasonPassed), "its first scrape")
		ns.Delete(ctx, Get[fleetv1.Check](ns, name))
		restart()
	})

	DescribeTable("judges a query", func(query, least, most string, noData fleetv1.NoDataPolicy, want OmegaMatcher) {
		task := metric(server.URL, fleetv1.MetricQuery{Query: query, Min: fleetv1.Threshold(least), Max: fleetv1.Threshold(most)})
		task.NoData = noData
		createMetric(task)
		Expect(after(0)).To(want)
	},
		func(query, _, _ string, noData fleetv1.NoDataPolicy, _ OmegaMatcher) string {
			return query + " " + string(noData)
		},
		Entry(nil, `error_rate{team="cart"}`, "", "0.01", nil, HaveCondition(passed, "True", fleetv1.ReasonPassed, "errors is 0.001 (max 0.01)")),
		Entry(nil, `scalar(error_rate{team="search"})`, "0.25", "0.25", nil, HaveCondition(passed, "True", fleetv1.ReasonPassed)),
		Entry(nil, `error_rate{team=~"cart|search|idle"}`, "", "0.01", nil, HaveCondition(passed, "False", fleetv1.ReasonThresholdExceeded, "0.25 for error_rate{", `team="search"`)),
		Entry(nil, `error_rate{team="cart"}`, "0.01", "", nil, HaveCondition(passed, "False", fleetv1.ReasonThresholdExceeded, "min 0.01")),
		Entry(nil, "vector(0.0100000001)", "", "0.01", nil, HaveCondition(passed, "False", fleetv1.ReasonThresholdExceeded, "0.0100000001 is past")),
		Entry(nil, "absent_rate", "1", "", nil, HaveCondition(passed, "Unknown", fleetv1.ReasonNoData, "no series")),
		Entry(nil, "absent_rate", "1", "", fleetv1.NoDataPass, HaveCondition(passed, "True", fleetv1.ReasonPassed, "absent")),
		Entry(nil, `error_rate{team=~"cart|idle"}`, "0", "", fleetv1.NoDataPass, HaveCondition(passed, "Unknown", fleetv1.ReasonNoData, "NaN", "idle")),
		Entry(nil, "vector(1) / 0", "1", "", fleetv1.NoDataPass, HaveCondition(passed, "Unknown", fleetv1.ReasonNoData, "+Inf")),
		Entry(nil, "vector(-1) / 0", "", "1", nil, HaveCondition(passed, "Unknown", fleetv1.ReasonNoData, "-Inf")),
		Entry(nil, "sum(error_rate", "", "1", nil, HaveCondition(passed, "False", fleetv1.ReasonInvalidCheck, "parse error: unclosed left parenthesis")),
		Entry(nil, "error_rate[1m]", "", "1", nil, HaveCondition(passed, "False", fleetv1.ReasonInvalidCheck, "a range of values")),
		Entry(nil, `error_rate{team="${target.vars.team}"}`, "0.5", "0.5", nil, HaveCondition(passed, "True", fleetv1.ReasonPassed)),
		Entry(nil, `error_rate{team=~"${target.vars.team}"}`, "0.5", "0.5", nil, HaveCondition(passed, "True", fleetv1.ReasonPassed)),
	)

	It("lets as many samples fail as its limit says, across a restart", func() {
		task := metric(server.URL, fleetv1.MetricQuery{Query: "vector(2)", Max: "1"})
		task.FailureLimit, task.InitialDelay = 1, &metav1.Duration{Duration: time.Minute}
		createMetric(task)
		after(0)
		Expect(after(interval).Status.Metric.Samples).To(BeEmpty())
		Expect(after(interval)).To(HaveCondition(passed, "Unknown", fleetv1.ReasonSampling, "1 sample failed"))
		restart()
		Expect(after(time.Second).Status.Metric.Samples).To(HaveLen(1), "no sample is due")
		Expect(after(interval)).To(HaveCondition(passed, "False", fleetv1.ReasonThresholdExceeded))
	})

	It("counts no time in which Prometheus or the syncer was down", func() {
		task := metric(server.URL, fleetv1.MetricQuery{Query: "vector(0)", Max: "1"})
		task.Duration = &metav1.Duration{Duration: 3 * interval}
		createMetric(task)
		sampled := func(c *fleetv1.Check) time.Duration {
			return (time.Duration(c.Status.Metric.SampledMilliseconds) * time.Millisecond).Round(time.Second)
		}
		after(0)
		Expect(sampled(after(interval))).To(Equal(interval))

		Expect(server.Stop()).To(Succeed())
		for range 4 {
			Expect(after(interval)).To(HaveCondition(passed, "Unknown", fleetv1.ReasonQueryFailed, "connection refused"))
		}
		Expect(server.Start(ctx)).To(Succeed())
		Expect(sampled(after(interval))).To(Equal(interval))

		restart()
		Expect(sampled(after(time.Hour))).To(Equal(interval))
		Expect(after(interval)).To(HaveCondition(passed, "Unknown", fleetv1.ReasonSampling))
		Expect(after(interval)).To(HaveCondition(passed, "True", fleetv1.ReasonPassed))
	})
})

var _ = Describe("A Metric check on a server that misbehaves", func() {
	answer := func(body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }
	}
	endless := func(w http.ResponseWriter, _ *http.Request) {
		for err := error(nil); err == nil; {
			_, err = w.Write(make([]byte, 1<<16))
		}
	}

	DescribeTable("does not pass", func(handler http.HandlerFunc, reason, part string) {
		server := servers.Serve(handler, false)
		DeferCleanup(server.Close)
		task := metric(server.URL, fleetv1.MetricQuery{Query: "up", Min: "1"})
		task.NoData = fleetv1.NoDataPass
		createMetric(task)
		found := after(0)
		Expect(found).To(HaveCondition(passed, "Unknown", reason, part))
		Expect(check.State(found).Message).NotTo(ContainSubstring("private"))
		Expect(server.Requests.Load()).To(BeEquivalentTo(1))
	},
		Entry("with an endless reply", endless, fleetv1.ReasonQueryFailed, "cut off"),
		Entry("with a web page", answer("<html>private</html>"), fleetv1.ReasonQueryFailed, "check the address"),
		Entry("with other JSON", answer(`{"private": true}`), fleetv1.ReasonQueryFailed, "check the address"),
		Entry("with a redirect", http.RedirectHandler("/private", http.StatusFound).ServeHTTP, fleetv1.ReasonQueryFailed, "check the address"),
		Entry("with a partial answer", answer(`{"status":"success","warnings":["store eu is down"],"data":{"resultType":"vector","result":[]}}`), fleetv1.ReasonNoData, "store eu is down"),
	)

	It("sends nothing until it has its credentials, and then logs in", func() {
		server := servers.Serve(answer(`{"status":"success","data":{"resultType":"scalar","result":[0,"1"]}}`), true)
		DeferCleanup(server.Close)
		task := metric(server.URL, fleetv1.MetricQuery{Query: "up", Min: "1"})
		task.SecretRef = &fleetv1.SecretReference{Name: "thanos"}
		createMetric(task)
		waiting := after(0)
		Expect(waiting).To(HaveCondition(passed, "Unknown", fleetv1.ReasonWaitingForCredentials, "thanos"))
		Expect(server.Requests.Load()).To(BeZero())

		secret := &corev1.Secret{ObjectMeta: ns.Meta("thanos"), StringData: server.Credentials()}
		ns.Create(ctx, secret)
		key, err := keys.Ensure(ctx, cluster.Client, cluster.Client, keys.OfTarget(ns.Name, "edge"))
		Expect(err).NotTo(HaveOccurred())
		waiting.Spec.Credentials = check.EncryptCredentials(credentials.In(secret), secret.ResourceVersion, key)
		Expect(cluster.Client.Update(ctx, waiting)).To(Succeed())
		Expect(after(time.Second)).To(HaveCondition(passed, "True", fleetv1.ReasonPassed))
	})
})
