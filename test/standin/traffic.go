package standin

import (
	"context"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/sluice-fleet/sluice/test/controlplane"
)

// ErrorRateAnnotation says which share of a Deployment's requests fail, such as "0.2".
const ErrorRateAnnotation = "sandbox.sluice.dev/error-rate"

const requestsPerSecond = 100

// Traffic stands in for what the members' Deployments would export, if they ran and had users.
type Traffic struct {
	members  []*controlplane.Cluster
	requests *prometheus.CounterVec

	mutex     sync.Mutex
	collected time.Time
}

// NewTraffic returns a prometheus.Collector of http_requests_total.
func NewTraffic(members []*controlplane.Cluster) *Traffic {
	return &Traffic{members: members, collected: time.Now(), requests: prometheus.NewCounterVec(
		prometheus.CounterOpts{Name: "http_requests_total", Help: "Requests that the sandbox has made up."}, []string{"cluster", "namespace", "deployment", "code"})}
}

// Describe is part of prometheus.Collector.
func (t *Traffic) Describe(out chan<- *prometheus.Desc) { t.requests.Describe(out) }

// Collect counts the time since the last call, at each Deployment's present error rate.
func (t *Traffic) Collect(out chan<- prometheus.Metric) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	requests := time.Since(t.collected).Seconds() * requestsPerSecond
	t.collected = time.Now()
	for _, member := range t.members {
		list := &appsv1.DeploymentList{}
		_ = member.Client.List(ctx, list) // A member that is down serves nobody.
		for _, deployment := range list.Items {
			rate, err := strconv.ParseFloat(deployment.Annotations[ErrorRateAnnotation], 64)
			if err != nil || !(rate >= 0 && rate <= 1) {
				rate = 0
			}
			t.requests.WithLabelValues(member.Name, deployment.Namespace, deployment.Name, "200").Add(requests * (1 - rate))
			t.requests.WithLabelValues(member.Name, deployment.Namespace, deployment.Name, "500").Add(requests * rate)
		}
	}
	t.requests.Collect(out)
}
