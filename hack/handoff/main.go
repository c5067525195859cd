// Command handoff measures how long a run takes to go from one cluster to the next. It runs in the
// sandbox (`make handoff`), and times what its own watches see:
//
//   - from a member's Deployment turning available,
//   - to the next member's Delivery being written on the hub,
//   - and to that member's Deployment being written.
package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/test/controlplane"
)

// releases are timed, after one that installs the app.
const releases = 15

const workload = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: handoff}
spec:
  selector: {matchLabels: {app: handoff}}
  template:
    metadata: {labels: {app: handoff}}
    spec:
      containers: [{name: app, image: "handoff:RELEASE"}]
`

var members = []string{"member-1", "member-2", "member-3"}

type milestone int

const (
	delivered milestone = iota
	written
	healthy
)

// sighting is a milestone of one release on one member.
type sighting struct {
	milestone milestone
	member    string
	release   int64
}

type timed struct {
	sighting

	at time.Time
}

func main() {

	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "handoff:", err)
		os.Exit(1)
	}
}

func run() error {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	events := make(chan timed, 1024)
	hub, err := follow(ctx, "hub", &fleetv1.DeliveryList{}, events)
	if err != nil {
		return err
	}
	for _, member := range members {
		if _, err := follow(ctx, member, &appsv1.DeploymentList{}, events); err != nil {
			return err
		}
	}

	first := map[sighting]time.Time{}
	var toHub, toMember []time.Duration
	for release := int64(1); release <= releases+1; release++ {
		if err := ship(ctx, hub, release); err != nil {
			return err
		}
		for first[sighting{healthy, members[len(members)-1], release}].IsZero() {
			select {
			case <-ctx.Done():
				return fmt.Errorf("release %d did not finish: %w", release, ctx.Err())
			case event := <-events:
				if first[event.sighting].IsZero() {
					first[event.sighting] = event.at
				}
			}
		}
		for i := 1; i < len(members) && release > 1; i++ {
			from := first[sighting{healthy, members[i-1], release}]
			toHub = append(toHub, first[sighting{delivered, members[i], release}].Sub(from))
			toMember = append(toMember, first[sighting{written, members[i], release}].Sub(from))
		}
	}
	fmt.Printf("From one cluster turning healthy, over %d handoffs:\n", len(toHub))
	summarize("to the next Delivery", toHub)
	summarize("to the next member", toMember)
	return nil
}

// follow sends the milestones that a cluster shows. Each release is one generation of each object.
func follow(ctx context.Context, cluster string, list client.ObjectList, events chan<- timed) (client.Client, error) {
	rest, err := config.GetConfigWithContext(cluster)
	if err != nil {
		return nil, err
	}
	c, err := client.NewWithWatch(rest, client.Options{Scheme: controlplane.Scheme()})
	if err != nil {
		return nil, err
	}
	watcher, err := c.Watch(ctx, list, client.InNamespace("default"))
	if err != nil {
		return nil, err
	}
	go func() {
		for event := range watcher.ResultChan() {
			if seen, ok := sight(cluster, event); ok {
				events <- timed{seen, time.Now()}
			}
		}
	}()
	return c, nil
}

func sight(cluster string, event watch.Event) (sighting, bool) {
	switch o := event.Object.(type) {
	case *fleetv1.Delivery:
		return sighting{delivered, o.Spec.TargetName, o.Generation}, true
	case *appsv1.Deployment:
		if o.Status.ObservedGeneration == o.Generation && o.Status.AvailableReplicas > 0 {
			return sighting{healthy, cluster, o.Generation}, true
		}
		return sighting{written, cluster, o.Generation}, true
	}
	return sighting{}, false
}

func ship(ctx context.Context, hub client.Client, release int64) error {
	placement := &fleetv1.Placement{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "handoff"}}
	_, err := controllerutil.CreateOrPatch(ctx, hub, placement, func() error {
		placement.Spec.Sources = []fleetv1.Source{{Inline: strings.Replace(workload, "RELEASE", strconv.FormatInt(release, 10), 1)}}
		return nil
	})
	if err != nil {
		return err
	}
	return hub.Create(ctx, &fleetv1.UpdateRun{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: fmt.Sprintf("handoff-%d", release)},
		Spec:       fleetv1.UpdateRunSpec{PlacementName: placement.Name, Started: new(true)},
	})
}

func summarize(what string, samples []time.Duration) {
	slices.Sort(samples)
	at := func(percent int) time.Duration { return samples[(len(samples)-1)*percent/100].Round(time.Millisecond) }
	fmt.Printf("  %-21s median %v, 90th percentile %v, most %v\n", what+":", at(50), at(90), at(100))
}
