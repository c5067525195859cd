package harness

import (
	"context"
	"flag"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice-fleet/sluice/internal/controller/check"
	"github.com/sluice-fleet/sluice/internal/controller/notifier"
	"github.com/sluice-fleet/sluice/internal/controller/placement"
	"github.com/sluice-fleet/sluice/internal/controller/sourcestatus"
	"github.com/sluice-fleet/sluice/internal/controller/suspension"
	"github.com/sluice-fleet/sluice/internal/controller/updaterun"
	"github.com/sluice-fleet/sluice/internal/controller/updatewindow"
	"github.com/sluice-fleet/sluice/internal/manager"
	"github.com/sluice-fleet/sluice/test/controlplane"
	"github.com/sluice-fleet/sluice/test/sandbox"
)

// Manager is the real manager, in this process, with the rights of its ServiceAccount.
type Manager struct {
	// Registry has the metrics since the last Start.
	Registry *prometheus.Registry

	hub  *controlplane.Cluster
	args []string
	stop func()

	clock     offsetClock
	queues    *queues
	informers *informers

	mutex     sync.Mutex
	intercept func(Request) error
}

// Request is a request that the manager is about to send.
type Request struct{ Method, Path string }

// Is reports whether the request has this method, and this text in its path.
func (r Request) Is(method, path string) bool {
	return r.Method == method && strings.Contains(r.Path, path)
}

// StartManager starts a manager with the given flags, which ends with the spec or suite.
func StartManager(hub *controlplane.Cluster, args ...string) *Manager {
	GinkgoHelper()
	m := &Manager{hub: hub, args: args}
	m.Start()
	DeferCleanup(func() { m.Stop() })
	return m
}

// Start starts the manager if it is not running, with nothing remembered. Further flags apply
// until it stops.
func (m *Manager) Start(args ...string) {
	GinkgoHelper()
	if m.stop != nil {
		return
	}
	var options manager.Options
	flags := flag.NewFlagSet("manager", flag.ContinueOnError)
	options.BindFlags(flags)
	Expect(flags.Parse(slices.Concat(m.args, args))).To(Succeed())

	ctx, cancel := context.WithCancel(context.Background())
	config, err := m.hub.As(ctx, sandbox.Manager.Namespace, sandbox.Manager.Name)
	Expect(err).NotTo(HaveOccurred())
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return interceptor{m, next} })

	controllers := options.Controllers
	if slices.Contains(controllers, updaterun.Name) {
		controllers = append(slices.Clone(controllers), updaterun.InitializerName, check.Name, updatewindow.Name)
	}
	if slices.Contains(controllers, notifier.Name) {
		controllers = append(slices.Clone(controllers), notifier.SenderName)
	}
	if slices.Contains(controllers, placement.Name) {
		controllers = append(slices.Clone(controllers), sourcestatus.Name, suspension.Name)
	}
	m.Registry, m.queues, m.informers = prometheus.NewRegistry(), &queues{clock: &m.clock, controllers: controllers}, &informers{}
	dependencies := manager.Dependencies{Registry: m.Registry, Clock: &m.clock, NewQueue: m.queues.new, NewInformer: m.informers.new}
	dependencies.Program = filepath.Join(controlplane.Root(), "bin", "manager")
	ended := make(chan error, 1)
	go func() { ended <- manager.Run(ctx, config, options, dependencies) }()
	m.stop = func() {
		cancel()
		Eventually(ended).Should(Receive(Succeed()))
	}
}

// Stop stops the manager if it is running.
func (m *Manager) Stop() {
	if stop := m.stop; stop != nil {
		m.stop = nil
		stop()
	}
}

// Restart stops and starts the manager.
func (m *Manager) Restart(args ...string) {
	m.Stop()
	m.Start(args...)
}

// Intercept calls hook before each of the manager's requests in a namespace, one call at a time,
// until the spec ends or it is replaced. An error from it fails the request, as a network would.
func (m *Manager) Intercept(n Namespace, hook func(Request) error) {
	set := func(hook func(Request) error) {
		m.mutex.Lock()
		defer m.mutex.Unlock()
		m.intercept = hook
	}
	set(func(r Request) error {
		if hook == nil || !strings.Contains(r.Path, "/namespaces/"+n.Name+"/") {
			return nil
		}
		return hook(r)
	})
	DeferCleanup(func() { set(nil) })
}

// Record returns a function that lists the manager's requests in a namespace from now on.
func (m *Manager) Record(n Namespace) func() []Request {
	var requests []Request
	m.Intercept(n, func(r Request) error {
		if !strings.Contains(r.Path, "/events") { // They are sent some time after their cause.
			requests = append(requests, r)
		}
		return nil
	})
	return func() []Request {
		m.mutex.Lock()
		defer m.mutex.Unlock()
		return slices.Clone(requests)
	}
}

type interceptor struct {
	manager *Manager
	next    http.RoundTripper
}

func (i interceptor) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := i.manager.before(Request{request.Method, request.URL.Path}); err != nil {
		return nil, err
	}
	return i.next.RoundTrip(request)
}

func (m *Manager) before(request Request) error {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.intercept == nil {
		return nil
	}
	return m.intercept(request)
}
