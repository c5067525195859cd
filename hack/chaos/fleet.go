package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/names"
	"github.com/sluice-fleet/sluice/test/controlplane"
	"github.com/sluice-fleet/sluice/test/sandbox"
	"github.com/sluice-fleet/sluice/test/servers"
	"github.com/sluice-fleet/sluice/test/standin"
)

const (
	namespace = "default"
	// The members stay for the whole test, and those from firstPulling on are in Pull mode. One more joins and leaves.
	members, firstPulling = 4, 2

	// Every strategy has the canary, its gates, and then the rest.
	canary          = "member-1"
	canaryWait      = time.Second
	prodConcurrency = 2
	stageTimeout    = 20 * time.Second
)

// managers take turns by leader election.
var managers = []client.ObjectKey{sandbox.Manager, {Namespace: sandbox.Manager.Namespace, Name: sandbox.Manager.Name + "-2"}}

// fleet is the sandbox, with its servers, and a recorder on each etcd.
type fleet struct {
	*sandbox.Sandbox

	dir        string
	staying    []member
	visitor    *controlplane.Cluster
	git        servers.Git
	forge      *servers.HTTP
	prometheus *servers.Prometheus
	histories  map[string]*history
}

// member is one that stays.
type member struct {
	*controlplane.Cluster

	syncer sandbox.Syncer
	// link is between the syncer and the other side: the member in Push mode, and the hub in Pull mode.
	link *proxy
	// clock is nil in Push mode.
	clock *skewedHub
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: namespace, Name: name} }

func keyOf(name string) client.ObjectKey { return client.ObjectKey{Namespace: namespace, Name: name} }

func startFleet(ctx context.Context, dir string) (_ *fleet, err error) {
	f := &fleet{dir: dir, histories: map[string]*history{}}
	// With quick heartbeats, a short cut is noticed.
	options := sandbox.Options{Dir: dir, Members: members + 1, ReadyAfter: 300 * time.Millisecond, ManagerArgs: []string{"--heartbeat-interval=3s"}}
	if f.Sandbox, err = sandbox.Start(ctx, options); err != nil {
		return nil, err
	}
	if err := f.setUp(ctx); err != nil {
		return nil, errors.Join(err, f.stop())
	}
	return f, nil
}

func (f *fleet) setUp(ctx context.Context) (err error) {
	for _, cluster := range f.clusters() {
		f.histories[cluster.Name] = record(ctx, cluster)
	}
	if err := errors.Join(f.addSecondManager(ctx), f.startServers(ctx)); err != nil {
		return err
	}
	f.visitor = f.Members[members]
	for i, cluster := range f.Members[:members] {
		register := f.registerPush
		if i >= firstPulling {
			register = f.registerPull
		}
		m, err := register(ctx, cluster)
		if f.staying = append(f.staying, m); err != nil {
			return err
		}
	}
	if _, err := f.Hub.Kubectl(ctx, fmt.Sprintf(strategies, canary, stageTimeout, prodConcurrency, canaryWait, f.prometheus.URL), "apply", "--filename=-"); err != nil {
		return err
	}
	return f.awaitReady(ctx)
}

// Each Placement has the strategy of its name.
const strategies = `
apiVersion: fleet.sluice.dev/v1alpha1
kind: UpdateStrategy
metadata: {name: app}
spec:
  onFailure: Rollback
  stages:
  - {name: canary, labelSelector: {matchLabels: {name: %[1]s}}, timeout: %[2]v, afterStageTasks: [{type: TimedWait, waitTime: %[4]v}, {type: Approval}]}
  - {name: prod, labelSelector: {}, timeout: %[2]v, maxConcurrency: %[3]d}
---
apiVersion: fleet.sluice.dev/v1alpha1
kind: UpdateStrategy
metadata: {name: base}
spec:
  stages:
  - name: canary
    labelSelector: {matchLabels: {name: %[1]s}}
    timeout: %[2]v
    afterStageTasks: [{type: Job, job: {namespace: base, timeout: %[2]v, template: {template: {spec: {containers: [{name: smoke, image: smoke}]}}}}}]
  - {name: prod, labelSelector: {}, timeout: %[2]v, maxConcurrency: %[3]d, maxFailures: 1}
---
apiVersion: fleet.sluice.dev/v1alpha1
kind: UpdateStrategy
metadata: {name: chart}
spec:
  onFailure: Rollback
  stages:
  - name: canary
    labelSelector: {matchLabels: {name: %[1]s}}
    timeout: %[2]v
    afterStageTasks:
    - type: Metric
      metric:
        address: %[5]s
        initialDelay: 3s
        interval: 1s
        queries: [{name: errors, query: 'rate(http_requests_total{cluster="${target.name}", namespace="chart", code="500"}[2s])', max: "1"}]
  - {name: prod, labelSelector: {}, timeout: %[2]v, maxConcurrency: %[3]d}
`

func (f *fleet) addSecondManager(ctx context.Context) error {
	first := &appsv1.Deployment{}
	if err := f.Hub.Client.Get(ctx, managers[0], first); err != nil {
		return err
	}
	return f.Hub.Client.Create(ctx, &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: first.Namespace, Name: managers[1].Name, Labels: first.Labels}, Spec: first.Spec})
}

func (f *fleet) startServers(ctx context.Context) (err error) {
	repository, err := os.MkdirTemp(f.dir, "git-")
	if err != nil {
		return err
	}
	if f.git, err = servers.NewGit(ctx, repository); err != nil {
		return err
	}
	if f.forge, err = f.git.Serve(false); err != nil {
		return err
	}
	f.prometheus, err = servers.NewPrometheus(ctx, f.dir, standin.NewTraffic(f.Members[:1]))
	return err
}

func (f *fleet) registerPush(ctx context.Context, cluster *controlplane.Cluster) (m member, _ error) {
	m = member{Cluster: cluster, syncer: sandbox.Syncer{Pods: f.Pods, Deployment: keyOf(names.Syncer(cluster.Name))}}
	config := rest.CopyConfig(cluster.Config)
	server, err := url.Parse(config.Host)
	if err != nil {
		return m, err
	}
	if m.link, err = newProxy(ctx, server.Host); err != nil {
		return m, err
	}
	config.Host = "https://" + m.link.Addr().String()
	secret, err := sandbox.KubeconfigSecret(namespace, cluster.Name, config)
	if err != nil {
		return m, err
	}
	target := &fleetv1.SyncTarget{ObjectMeta: named(cluster.Name)}
	target.Labels = map[string]string{"name": cluster.Name}
	return m, errors.Join(f.Hub.Client.Create(ctx, secret), f.Hub.Client.Create(ctx, target))
}

func (f *fleet) registerPull(ctx context.Context, cluster *controlplane.Cluster) (m member, err error) {
	m = member{Cluster: cluster, syncer: f.PullSyncer(cluster.Name, keyOf(cluster.Name))}
	if m.clock, err = newSkewedHub(f.Hub); err != nil {
		return m, err
	}
	if m.link, err = newProxy(ctx, m.clock.Listener.Addr().String()); err != nil {
		return m, err
	}
	_, err = f.Plugin(ctx, "register", cluster.Name, "--pull", "--from-context", cluster.Name, "--labels=name="+cluster.Name, "--hub-address=https://"+m.link.Addr().String())
	return m, err
}

func (f *fleet) awaitReady(ctx context.Context) error {
	_, err := f.Hub.Kubectl(ctx, "", "wait", "--namespace", namespace, "--for=condition=Ready", "--timeout="+waitTimeout.String(), "synctarget", "--all")
	return err
}

func (f *fleet) clusters() []*controlplane.Cluster {
	return append([]*controlplane.Cluster{f.Hub}, f.Members...)
}

func (f *fleet) stop() (err error) {
	for _, history := range f.histories {
		history.stop()
	}
	if f.prometheus != nil {
		err = f.prometheus.Close()
	}
	err = errors.Join(err, f.Stop())
	for _, m := range f.staying {
		if m.link != nil {
			err = errors.Join(err, m.link.Close())
		}
		if m.clock != nil {
			m.clock.Close()
		}
	}
	if f.forge != nil {
		f.forge.Close()
	}
	return err
}
