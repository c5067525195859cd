package main

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"time"

	"github.com/sluice-fleet/sluice/test/servers"
)

// The Placements. A person releases app. The others are Automatic, follow a folder in Git, and have a namespace of their name.
const app, base, chart = "app", "base", "chart"

// versionLabel is on every object, with the number of the release or the commit that last changed its Placement.
const versionLabel = "chaos-version"

// workload is what every Placement has. With a ConfigMap of its own, every release and rollback must prune.
const workload = `
apiVersion: v1
kind: ConfigMap
metadata: {name: release-%[1]d, labels: {chaos-version: "%[1]d"}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: {chaos-version: "%[1]d"}, annotations: {sandbox.sluice.dev/error-rate: "%[3]v"}}
spec:
  progressDeadlineSeconds: 1
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: "web-%[1]d:%[2]s"}]}
---
# Most releases leave an object as it is, and that takes another path through the syncer.
{apiVersion: v1, kind: ServiceAccount, metadata: {name: web}}
`

const hooks = `
{{- range $phase := list "pre" "post" }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $phase }}-hook
  labels: {chaos-version: "%d"}
  annotations: {helm.sh/hook: "{{ $phase }}-install,{{ $phase }}-upgrade"}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: hook, image: hook}]}}}
{{- end }}
`

const automaticPlacement = `
apiVersion: fleet.sluice.dev/v1alpha1
kind: Placement
metadata: {name: %[1]s}
spec:
  runPolicy: Automatic
  deletionPolicy: Delete
  revisionHistoryLimit: 2
  strategyName: %[1]s
  defaultNamespace: %[1]s
  targetSelector: {}
  dependsOn: [%[3]s]
  sources: [{git: {url: %[2]q, path: %[1]s, interval: 2s}}]
---
`

// author commits to the repository, and does nothing else.
type author struct {
	*fleet

	random *rand.Rand
	count  int
	// versions are those of the Placements at each commit, and newest the last.
	versions map[string]map[string]int
	newest   map[string]int
}

// commit changes some Placements. The chart's check fails for an errorRate above 0.01.
func (a *author) commit(ctx context.Context, errorRate float64, placements ...string) error {
	a.count++
	files := servers.Files{}
	for _, placement := range placements {
		a.newest[placement] = a.count
		if text := fmt.Sprintf(workload, a.count, "fine", errorRate); placement == base {
			files["base/web.yaml"] = text
		} else {
			files["chart/Chart.yaml"] = fmt.Sprintf("{apiVersion: v2, name: chart, version: 1.0.%d}", a.count)
			files["chart/templates/web.yaml"], files["chart/templates/hooks.yaml"] = text, fmt.Sprintf(hooks, a.count)
		}
	}
	commit, err := a.git.Commit(ctx, files)
	a.versions[commit] = maps.Clone(a.newest)
	return err
}

func (a *author) begin(ctx context.Context) error {
	if err := a.commit(ctx, 0, base, chart); err != nil {
		return err
	}
	placements := fmt.Sprintf(automaticPlacement, base, a.forge.URL, "") + fmt.Sprintf(automaticPlacement, chart, a.forge.URL, "{name: base}")
	_, err := a.Hub.Kubectl(ctx, placements, "apply", "--filename=-")
	return err
}

func (a *author) commitUntil(ctx context.Context, over <-chan struct{}) error {
	for {
		select {
		case <-over:
			return nil
		case <-time.After(upTo(a.random, 15*time.Second)):
		}
		if err := a.commit(ctx, pick(a.random, []float64{0, 0, 0, 0.5}), pick(a.random, [][]string{{base}, {chart}, {base, chart}})...); err != nil {
			return err
		}
	}
}
