package main

import (
	"context"
	"errors"
	"net/url"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/rest"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/test/controlplane"
	"github.com/sluice-fleet/sluice/test/sandbox"
)

const (
	namespace = "default"
	members   = 4

	// The strategy: the canary, a wait and an approval, then the rest.
	canary          = "member-1"
	canaryWait      = time.Second
	prodConcurrency = 2
	stageTimeout    = 20 * time.Second
)

// With one manager at a time there is no Lease to wait out, and with quick heartbeats a short
// cut is noticed.
const managerPatch = `[
	{"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": "--leader-elect=false"},
	{"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": "--heartbeat-interval=2s"}]`

// fleet is the sandbox, with a proxy to each member and a recorder on each etcd.
type fleet struct {
	*sandbox.Sandbox

	proxies   []*proxy
	histories map[string]*history
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: namespace, Name: name} }

func startFleet(ctx context.Context, dir string) (_ *fleet, err error) {
	f := &fleet{histories: map[string]*history{}}
	if f.Sandbox, err = sandbox.Start(ctx, sandbox.Options{Dir: dir, Members: members, ReadyAfter: 300 * time.Millisecond}); err != nil {
		return nil, err
	}
	if err := f.setUp(ctx); err != nil {
		return nil, errors.Join(err, f.stop())
	}
	return f, nil
}

func (f *fleet) setUp(ctx context.Context) (err error) {
	for _, cluster := range f.clusters() {
		if f.histories[cluster.Name], err = record(ctx, cluster); err != nil {
			return err
		}
	}
	if _, err := f.Hub.Kubectl(ctx, "", "patch", "deployment", sandbox.Manager.Name, "--namespace", sandbox.Manager.Namespace,
		"--type=json", "--patch", managerPatch); err != nil {
		return err
	}
	for _, member := range f.Members {
		if err := f.register(ctx, member); err != nil {
			return err
		}
	}
	timeout := &metav1.Duration{Duration: stageTimeout}
	if err := f.Hub.Client.Create(ctx, &fleetv1.UpdateStrategy{ObjectMeta: named("chaos"), Spec: fleetv1.UpdateStrategySpec{
		OnFailure: fleetv1.FailurePolicyRollback,
		Stages: []fleetv1.Stage{{
			Name: "canary", LabelSelector: fleetv1.LabelSelector{MatchLabels: map[string]fleetv1.LabelValue{"name": canary}}, Timeout: timeout,
			AfterStageTasks: []fleetv1.StageTask{{Type: fleetv1.TaskTimedWait, WaitTime: &metav1.Duration{Duration: canaryWait}}, {Type: fleetv1.TaskApproval}},
		}, {
			Name: "prod", MaxConcurrency: new(intstr.FromInt32(prodConcurrency)), Timeout: timeout,
		}},
	}}); err != nil {
		return err
	}
	return f.awaitReady(ctx)
}

func (f *fleet) register(ctx context.Context, member *controlplane.Cluster) error {
	config := rest.CopyConfig(member.Config)
	server, err := url.Parse(config.Host)
	if err != nil {
		return err
	}
	proxy, err := newProxy(ctx, server.Host)
	if err != nil {
		return err
	}
	f.proxies, config.Host = append(f.proxies, proxy), "https://"+proxy.Addr().String()
	secret, err := sandbox.KubeconfigSecret(namespace, member.Name, config)
	if err != nil {
		return err
	}
	target := &fleetv1.SyncTarget{ObjectMeta: named(member.Name)}
	target.Labels = map[string]string{"name": member.Name}
	return errors.Join(f.Hub.Client.Create(ctx, secret), f.Hub.Client.Create(ctx, target))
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
		if history != nil {
			history.stop()
		}
	}
	for _, proxy := range f.proxies {
		err = errors.Join(err, proxy.Close())
	}
	return errors.Join(err, f.Stop())
}
