// Command chaos ships releases and commits in the sandbox while it causes the faults in faults.go.
// It then checks what each cluster's etcd recorded.
//
// The seed fixes the faults and the releases. How they interleave is up to the machine.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
)

// waitTimeout is how long anything may take that must happen.
const waitTimeout = 5 * time.Minute

func main() {
	faults := flag.Int("faults", 200, "How many faults to cause.")
	seed := flag.Uint64("seed", 1, "The seed of the faults and the releases.")
	flag.Parse()
	ctrl.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())

	dir, err := os.MkdirTemp("", "sluice-chaos-")
	if err == nil {
		err = run(dir, *faults, *seed)
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "chaos: FAILED with seed %d; the logs are in %s\n%v\n", *seed, dir, err)
		os.Exit(1)
	}
	_ = os.RemoveAll(dir) // It is only a temporary folder.
}

func run(dir string, faults int, seed uint64) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	f, err := startFleet(ctx, dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.stop()) }()

	person := &user{fleet: f, random: rand.New(rand.NewPCG(seed, 1))}
	author := &author{fleet: f, random: rand.New(rand.NewPCG(seed, 3)), versions: map[string]map[string]int{}, newest: map[string]int{}}
	visits := &visits{fleet: f, random: rand.New(rand.NewPCG(seed, 4)), wanted: make(chan struct{}, faults)}
	injector := &injector{fleet: f, user: person, visits: visits, random: rand.New(rand.NewPCG(seed, 2)), caused: map[string]int{}}
	if err := author.begin(ctx); err != nil {
		return err
	}
	over := make(chan struct{})
	group, duringFaults := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(over)
		return injector.inject(duringFaults, faults)
	})
	group.Go(func() error { return person.releaseUntil(duringFaults, over) })
	group.Go(func() error { return author.commitUntil(duringFaults, over) })
	group.Go(func() error { return visits.visitUntil(duringFaults, over) })
	if err = group.Wait(); err == nil {
		err = ending{person, author}.check(ctx)
	}
	if err != nil {
		state, _ := f.Hub.Kubectl(ctx, "", "get", "sluice", "--output=wide") // It is only a help.
		fmt.Println(state)
	}

	// The history is checked even after an error, which it may explain.
	summary, violations := newJudge(author.versions).replay(ctx, f)
	fmt.Printf("\nFaults: %v\n%s\n", injector.caused, summary)
	return errors.Join(err, violations)
}

// retry repeats do, through outages, until it succeeds or waitTimeout has passed.
func retry(ctx context.Context, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, waitTimeout)
	defer cancel()
	for last := error(nil); ; {
		err := do(ctx)
		if err == nil {
			return nil
		} else if ctx.Err() != nil {
			return cmp.Or(last, err) // The last try was cut short.
		}
		last = err
		if pause(ctx, 100*time.Millisecond); ctx.Err() != nil {
			return err
		}
	}
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

func upTo(random *rand.Rand, most time.Duration) time.Duration {
	return time.Duration(random.Int64N(int64(most)))
}
