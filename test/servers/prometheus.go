package servers

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/sluice-fleet/sluice/test/controlplane"
	"github.com/sluice-fleet/sluice/test/subprocess"
)

const prometheusConfig = `
global: {scrape_interval: 500ms}
scrape_configs:
- {job_name: exporter, static_configs: [{targets: [%q]}]}
`

// Prometheus is the real program. It scrapes one exporter in this process, twice a second.
type Prometheus struct {
	// URL stays the same across Stop and Start.
	URL string

	program, dir, address string
	exporter              *HTTP
	stop                  func() error
}

// PrometheusProgram returns the path of the one that was fetched.
func PrometheusProgram() (string, error) {
	path := filepath.Join(controlplane.Root(), "bin", "prometheus", "prometheus")
	if _, err := os.Stat(path); err != nil {
		return "", fmt.Errorf("prometheus is missing; run `make prometheus`: %w", err)
	}
	return path, nil
}

// NewPrometheus starts one that keeps its files in dir, and has what collector exports. Close it.
func NewPrometheus(ctx context.Context, dir string, collector prometheus.Collector) (p *Prometheus, err error) {
	p, registry := &Prometheus{dir: dir}, prometheus.NewRegistry()
	if p.program, err = PrometheusProgram(); err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p.exporter = Serve(promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), false)
	p.address, p.URL = listener.Addr().String(), "http://"+listener.Addr().String()
	config := Files{"prometheus.yml": fmt.Sprintf(prometheusConfig, p.exporter.Listener.Addr())}
	if err = errors.Join(listener.Close(), registry.Register(collector), config.WriteTo(dir)); err == nil {
		err = p.Start(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

// Start returns once it answers queries. Its first scrape may take another five seconds.
func (p *Prometheus) Start(ctx context.Context) error {
	supervisor, err := subprocess.NewSupervisor(p.dir)
	if err != nil {
		return err
	}
	running, cancel := context.WithCancel(context.WithoutCancel(ctx))
	cmd := supervisor.Command(running, p.program, "--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address="+p.address, "--log.level=error")
	cmd.Dir, cmd.Stderr = p.dir, os.Stderr
	if err := cmd.Start(); err != nil {
		cancel()
		return errors.Join(err, supervisor.Close())
	}
	p.stop = func() error {
		cancel()
		_ = supervisor.Wait(cmd) // It reports the signal.
		return supervisor.Close()
	}
	return wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.URL+"/-/ready", nil)
		if err != nil {
			return false, err
		}
		response, err := http.DefaultClient.Do(request)
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK, nil
	})
}

// Stop ends the process, if it runs, and keeps its data.
func (p *Prometheus) Stop() error {
	stop := p.stop
	if p.stop = nil; stop == nil {
		return nil
	}
	return stop()
}

// Close ends the exporter too.
func (p *Prometheus) Close() error {
	defer p.exporter.Close()
	return p.Stop()
}
