// Command bench measures the built manager against a real kube-apiserver and etcd, on Linux. It
// fails when a rollout goes wrong, never because one is slow. docs/performance.md has the method.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
)

// sizes say how large each scenario is.
type sizes struct {
	fleets                    []int
	repeats, releases         int
	runs, targets, registered int
	joining, pulling          int
	changes, placements       int
	objects, finished         int
	idle                      time.Duration
	// bundles is a folder of manifests, and release a built one to compare with. Either may be empty.
	bundles, release string
}

var (
	full = sizes{
		fleets: []int{100, 1_000, 10_000}, repeats: 3, releases: 20, runs: 100, targets: 100, registered: 1_000, joining: 500, pulling: 100,
		changes: 7, placements: 50, objects: 3_000, finished: 1_000, idle: 2 * time.Minute,
	}
	small = sizes{
		fleets: []int{50}, repeats: 1, releases: 2, runs: 5, targets: 40, registered: 20, joining: 20, pulling: 2,
		changes: 1, placements: 10, objects: 20, finished: 20, idle: time.Second,
	}
)

type scenario struct {
	name string
	run  func(ctx context.Context, dir string, size sizes) error
}

var scenarios = []scenario{
	{"bundles", bundles}, {"real", realMembers}, {"sources", sources}, {"fleets", fleets}, {"crowd", concurrentRuns}, {"automation", automation},
	{"placements", placements}, {"objects", objects}, {"history", history}, {"register", register}, {"pull", pull}, {"limit", limit},
}

func main() {
	isSmall := flag.Bool("small", false, "Use small sizes, and leave out the scenario limit.")
	only := flag.String("only", "", "The scenarios to run, with commas between: bundles, real, sources, fleets, crowd, automation, placements, objects, history, register, pull, limit. (default all)")
	folder := flag.String("bundles", "", "A folder of *.yaml and *.yaml.gz files, without which the scenario bundles is left out.")
	release := flag.String("release", "", "A built release, for the scenario bundles to compare with.")
	clusters := flag.Int("clusters", 0, "The one size of the scenario fleets. (default 100, 1000 and 10000)")
	flag.Parse()
	ctrl.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())

	size, chosen := full, slices.Clone(scenarios)
	if *isSmall {
		size, chosen = small, slices.DeleteFunc(chosen, func(s scenario) bool { return s.name == "limit" })
	}
	if size.bundles, size.release = *folder, *release; *folder == "" {
		chosen = slices.DeleteFunc(chosen, func(s scenario) bool { return s.name == "bundles" })
	}
	if *clusters > 0 {
		size.fleets = []int{*clusters}
	}
	if *only != "" {
		chosen = slices.DeleteFunc(chosen, func(s scenario) bool { return !slices.Contains(strings.Split(*only, ","), s.name) })
	}
	if err := run(chosen, size); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(chosen []scenario, size sizes) error {
	if len(chosen) == 0 {
		return fmt.Errorf("--only names no scenario; see %s --help", os.Args[0])
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	fmt.Printf("%d cores are shared by etcd, kube-apiserver, the manager and this program.\n", runtime.NumCPU())
	for _, s := range chosen {
		dir, err := os.MkdirTemp("", "sluice-bench-")
		if err != nil {
			return err
		}
		limited, cancel := context.WithTimeout(ctx, 20*time.Minute)
		err = s.run(limited, dir, size)
		cancel()
		if err != nil {
			return fmt.Errorf("%s: %w (the logs are in %s)", s.name, err, dir)
		}
		if err := os.RemoveAll(dir); err != nil {
			return err
		}
	}
	return nil
}
