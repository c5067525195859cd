// Package syncer is the process that runs for each SyncTarget: on the hub, or in Pull mode on the member. It watches that target's
// Deliveries on the hub, carries them out on the member, and reports.
//
// [Cluster] joins the packages below this one: it decides the order of their calls, and stores the
// inventory between them.
package syncer

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice-fleet/sluice/internal/heartbeat"
	"github.com/sluice-fleet/sluice/internal/kubeapi"
	"github.com/sluice-fleet/sluice/internal/names"
	"github.com/sluice-fleet/sluice/internal/syncer/hub"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
	"github.com/sluice-fleet/sluice/internal/syncer/offline"
	"github.com/sluice-fleet/sluice/internal/syncer/pull"
)

// Options are the syncer's flags. They are set in its Deployment.
type Options struct {
	Namespace, Target string
	Identity          string
	Pull              bool
	MemberKubeconfig  string
	HeartbeatInterval time.Duration
	AllowInsecure     bool
	ProbeAddress      string
	// Program is what child processes run. It is no flag.
	Program string
}

// BindFlags registers the options with flags.
func (o *Options) BindFlags(flags *flag.FlagSet) {
	flags.StringVar(&o.Namespace, "namespace", "", "The SyncTarget's namespace.")
	flags.StringVar(&o.Target, "target", "", "The SyncTarget's name.")
	flags.StringVar(&o.Identity, "identity", "", "The name under which to hold the Lease. No other live syncer may share it.")
	flags.BoolVar(&o.Pull, "pull", false, "Run on the member, and reach the hub through a Secret there.")
	flags.StringVar(&o.MemberKubeconfig, "member-kubeconfig", "", "The path of the member's kubeconfig. Not for --pull.")
	flags.DurationVar(&o.HeartbeatInterval, "heartbeat-interval", heartbeat.DefaultInterval,
		"How often to probe the member and renew the Lease. With --pull, the hub sets the latter.")
	flags.BoolVar(&o.AllowInsecure, "allow-insecure-kubeconfig", false, "Accept a --member-kubeconfig that does not verify the server with TLS.")
	flags.StringVar(&o.ProbeAddress, "health-probe-bind-address", "0", "Where to serve /healthz and /readyz; 0 for nowhere.")
}

func (o *Options) target() client.ObjectKey {
	return client.ObjectKey{Namespace: o.Namespace, Name: o.Target}
}

// Run acts for one SyncTarget until ctx ends or, in Push mode, until the Lease is lost. own is for the cluster that it runs on.
func Run(ctx context.Context, own *rest.Config, o Options) error {
	if o.Namespace == "" || o.Target == "" || o.Identity == "" || o.Pull == (o.MemberKubeconfig != "") {
		return errors.New("--namespace, --target, --identity and one of --member-kubeconfig and --pull are required")
	}
	var ready atomic.Bool
	stopProbes, err := serveProbes(ctx, o.ProbeAddress, &ready)
	if err != nil {
		return err
	}
	defer stopProbes()
	if !o.Pull {
		return runPush(ctx, kubeapi.WithoutCompression(own), o, &ready)
	}
	return pull.Run(ctx, own, pull.Options{
		Target: o.target(), Identity: o.Identity, Ready: &ready,
		NewWorker: func(copies *offline.Copies) pull.Worker {
			return newWorker(o, &member.Connection{Client: copies.Member}, copies)
		},
	})
}

func runPush(ctx context.Context, hubConfig *rest.Config, o Options, ready *atomic.Bool) error {
	httpClient, err := rest.HTTPClientFor(hubConfig)
	if err != nil {
		return err
	}
	leases, err := coordinationclient.NewForConfigAndClient(hubConfig, httpClient)
	if err != nil {
		return err
	}
	hubClient, err := hub.NewClient(hubConfig, httpClient, o.target(), clock.RealClock{})
	if err != nil {
		return err
	}
	holder := &heartbeat.Holder{
		Leases: leases.Leases(o.Namespace), Name: names.Syncer(o.Target), Identity: o.Identity, Interval: o.HeartbeatInterval, Clock: clock.RealClock{},
	}
	w := newWorker(o, &member.Connection{
		KubeconfigPath: o.MemberKubeconfig, AllowInsecure: o.AllowInsecure, MayWrite: holder.IsHeld,
		// With each probe, since the right to read the claim may come later, and a restore may bring one back.
		Check: func(ctx context.Context, member *member.Client) error {
			return offline.Claim{Member: member, Target: o.target()}.Revoke(ctx)
		},
	}, nil)
	holder.Report = w.Report
	if holder.Acquire(ctx) != nil {
		return nil //nolint:nilerr // It fails only when ctx ends.
	}
	ready.Store(true)

	group, working := errgroup.WithContext(ctx)
	group.Go(func() error { return holder.Keep(working, w.ReportChanged()) })
	group.Go(func() error { return w.Run(working) })
	group.Go(func() error { return w.Follow(working, hubClient) })
	if err := group.Wait(); err != nil {
		return err
	}
	return holder.Release(ctx)
}

func serveProbes(ctx context.Context, address string, ready *atomic.Bool) (stop func(), _ error) {
	if address == "0" || address == "" {
		return func() {}, nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--health-probe-bind-address: %w", err)
	}
	probes := http.NewServeMux()
	probes.HandleFunc("/healthz", func(http.ResponseWriter, *http.Request) {})
	probes.HandleFunc("/readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !ready.Load() {
			http.Error(w, "not ready; see the log", http.StatusServiceUnavailable)
		}
	})
	server := &http.Server{Handler: probes, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }() // If it fails, so does the liveness probe.
	return func() { _ = server.Close() }, nil
}
