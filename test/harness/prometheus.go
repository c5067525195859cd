package harness

import (
	"context"
	"os"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice-fleet/sluice/test/servers"
)

// StartPrometheus starts one that scrapes collector, and ends with the spec or suite. Where none was
// fetched it skips, but not in CI.
func StartPrometheus(ctx context.Context, collector prometheus.Collector) *servers.Prometheus {
	GinkgoHelper()
	if _, err := servers.PrometheusProgram(); err != nil && os.Getenv("CI") == "" {
		Skip(err.Error())
	}
	server, err := servers.NewPrometheus(ctx, GinkgoT().TempDir(), collector)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(server.Close)
	return server
}
