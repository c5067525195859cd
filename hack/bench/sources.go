package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/test/controlplane"
	"github.com/sluice-fleet/sluice/test/sandbox"
	"github.com/sluice-fleet/sluice/test/servers"
)

// sources installs a chart beside Helm, and then lets many Placements watch one repository.
func sources(ctx context.Context, dir string, size sizes) (err error) {
	box, err := sandbox.Start(ctx, sandbox.Options{Dir: dir, Members: 1})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, box.Stop()) }()
	h := &hub{cluster: box.Hub, dir: dir}
	if h.WithWatch, err = connect(box.Hub); err != nil {
		return err
	}
	if err := box.Register(ctx, namespace); err != nil {
		return err
	}
	if err := h.measureChart(ctx, box.Members[0], size.releases); err != nil {
		return err
	}
	return h.measurePolling(ctx, size.runs)
}

// publishChart serves the sample chart, with its objects ten times over.
func (h *hub) publishChart(ctx context.Context) (*servers.HTTP, error) {
	chart, err := servers.ReadFiles(filepath.Join(controlplane.Root(), "config", "samples", "hello-chart"))
	if err != nil {
		return nil, err
	}
	for i := range 9 {
		chart[fmt.Sprintf("templates/%d.yaml", i)] = strings.ReplaceAll(chart["templates/hello.yaml"], "{{ .Release.Name }}", fmt.Sprint("{{ .Release.Name }}-", i))
	}
	folder := filepath.Join(h.dir, "charts")
	if err := (servers.Helm{Dir: h.dir}).Publish(ctx, chart, "1.0.0", folder); err != nil {
		return nil, err
	}
	return servers.ServeFolder(folder, false), nil
}

func (h *hub) measureChart(ctx context.Context, member *controlplane.Cluster, installs int) error {
	heading("A chart of 20 objects, from its repository to a real member; median of %d installs", installs)
	server, err := h.publishChart(ctx)
	if err != nil {
		return err
	}
	defer server.Close()
	var bySluice, byHelm []time.Duration
	for i := range installs {
		took, err := h.install(ctx, fmt.Sprint("sluice-", i), server.URL)
		if err != nil {
			return err
		}
		helmTook, err := timed(func() error {
			name := fmt.Sprint("helm-", i)
			_, err := servers.Helm{Dir: h.dir}.Run(ctx, "install", name, "hello", "--repo", server.URL, "--kubeconfig", member.KubeconfigPath(), "--namespace", name, "--create-namespace")
			return err
		})
		if err != nil {
			return err
		}
		// The stand-in's writes to Helm's Deployments would count against the next install.
		if _, err := member.Kubectl(ctx, "", "wait", "--namespace", fmt.Sprint("helm-", i), "--for=condition=Available", "deployments", "--all"); err != nil {
			return err
		}
		bySluice, byHelm = append(bySluice, took), append(byHelm, helmTook)
	}
	figure("Sluice", "%v; the first took %v", short(median(bySluice)), short(bySluice[0]))
	figure("helm install", "%v; the first took %v", short(median(byHelm)), short(byHelm[0]))
	return nil
}

// install times a new Placement and its run, until the Delivery is applied. It returns once the run has ended.
func (h *hub) install(ctx context.Context, name, repository string) (time.Duration, error) {
	deliveries, deliveriesErr := follow(ctx, h, &fleetv1.DeliveryList{})
	placements, placementsErr := follow(ctx, h, &fleetv1.PlacementList{})
	if err := errors.Join(deliveriesErr, placementsErr); err != nil {
		return 0, err
	}
	defer deliveries.Stop()
	defer placements.Stop()
	run := &fleetv1.UpdateRun{ObjectMeta: named(name), Spec: fleetv1.UpdateRunSpec{PlacementName: name, Started: new(true)}}
	took, err := timed(func() error {
		sources := []fleetv1.Source{{Chart: &fleetv1.ChartSource{Repository: repository, Name: "hello"}}}
		if err := errors.Join(h.Create(ctx, &fleetv1.Placement{ObjectMeta: named(name), Spec: fleetv1.PlacementSpec{DefaultNamespace: name, Sources: sources}}), h.Create(ctx, run)); err != nil {
			return err
		}
		return until(ctx, deliveries, func(delivery *fleetv1.Delivery) bool {
			has := func(condition string) bool { return meta.IsStatusConditionTrue(delivery.Status.Conditions, condition) }
			return delivery.Spec.PlacementName == name && (has(fleetv1.DeliveryConditionApplied) || has(fleetv1.DeliveryConditionStalled))
		})
	})
	if err == nil {
		err = until(ctx, placements, func(placement *fleetv1.Placement) bool { return released(placement, name) })
	}
	return took, errors.Join(err, h.expectUpdated(ctx, run, 1))
}

func (h *hub) measurePolling(ctx context.Context, placements int) error {
	const interval, intervals = time.Second, 5
	heading("%d Placements on one unchanged Git repository, for %d intervals", placements, intervals)
	dir, err := os.MkdirTemp(h.dir, "git-")
	if err != nil {
		return err
	}
	git, initErr := servers.NewGit(ctx, dir)
	_, commitErr := git.Commit(ctx, servers.Files{"app.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: app}}"})
	server, err := git.Serve(false)
	if err := errors.Join(initErr, commitErr, err); err != nil {
		return err
	}
	defer server.Close()
	if err := each(ctx, placements, setUpWorkers, func(ctx context.Context, i int) error {
		source := &fleetv1.GitSource{URL: server.URL, FetchOptions: fleetv1.FetchOptions{Interval: &metav1.Duration{Duration: interval}}}
		placement := &fleetv1.Placement{ObjectMeta: named(fmt.Sprint("git-", i)), Spec: fleetv1.PlacementSpec{Sources: []fleetv1.Source{{Git: source}}}}
		if err := h.Create(ctx, placement); err != nil {
			return err
		}
		return eventually(ctx, func(ctx context.Context) (bool, error) {
			err := h.Get(ctx, client.ObjectKeyFromObject(placement), placement)
			return len(placement.Status.Sources) > 0, err
		})
	}); err != nil {
		return err
	}
	before := server.Requests.Load()
	time.Sleep(intervals * interval)
	figure("requests per interval", "%.1f", float64(server.Requests.Load()-before)/intervals)
	return nil
}
