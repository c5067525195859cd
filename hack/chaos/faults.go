package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"syscall"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice-fleet/sluice/internal/names"
	"github.com/sluice-fleet/sluice/test/sandbox"
)

// injector causes the faults.
type injector struct {
	*fleet

	user       *user
	random     *rand.Rand
	caused     map[string]int
	reconnects sync.WaitGroup
}

type fault struct {
	name string
	// share is how many of a round of 25 are this fault.
	share int
	cause func(*injector, context.Context) error
}

var faults = []fault{
	{"flip started", 8, (*injector).toggleStarted},
	{"kill the manager", 6, (*injector).killManager},
	{"kill a syncer", 5, (*injector).killSyncer},
	{"cut a member off", 4, (*injector).disconnectMember},
	{"restart the hub's API server", 1, func(s *injector, _ context.Context) error { return s.Hub.RestartAPIServer() }},
	{"restart a member's API server", 1, func(s *injector, _ context.Context) error {
		return s.Members[s.random.IntN(members)].RestartAPIServer()
	}},
}

// inject takes faults from shuffled rounds, so that even a short test has every kind.
func (s *injector) inject(ctx context.Context, n int) error {
	defer s.reconnects.Wait()
	var round []fault
	for range n {
		if len(round) == 0 {
			for _, f := range faults {
				for range f.share {
					round = append(round, f)
				}
			}
			s.random.Shuffle(len(round), func(i, c int) { round[i], round[c] = round[c], round[i] })
		}
		if pause(ctx, upTo(s.random, 1500*time.Millisecond)); ctx.Err() != nil {
			return ctx.Err()
		}
		if err := round[0].cause(s, ctx); err != nil {
			return fmt.Errorf("could not %s: %w", round[0].name, err)
		}
		s.caused[round[0].name]++
		round = round[1:]
	}
	return nil
}

// toggleStarted stops the run for long enough to free a slot, and then stops it again right after each
// start. That is when the manager is about to admit a cluster.
func (s *injector) toggleStarted(ctx context.Context) error {
	for range 1 + s.random.IntN(3) {
		if err := s.user.setStarted(ctx, false); err != nil {
			return err
		}
		pause(ctx, upTo(s.random, time.Second))
		if err := s.user.setStarted(ctx, true); err != nil {
			return err
		}
		pause(ctx, upTo(s.random, 3*time.Millisecond))
	}
	return nil
}

func (s *injector) killManager(ctx context.Context) error { return s.kill(ctx, sandbox.Manager) }

func (s *injector) killSyncer(ctx context.Context) error {
	return s.kill(ctx, client.ObjectKey{Namespace: namespace, Name: names.Syncer(s.Members[s.random.IntN(members)].Name)})
}

// kill waits for a process to kill, if the last one has not been replaced yet.
func (s *injector) kill(ctx context.Context, deployment client.ObjectKey) error {
	return retry(ctx, func(context.Context) error { return s.Pods.Signal(deployment, syscall.SIGKILL) })
}

// disconnectMember lasts while other faults strike. One cut in ten outlasts the stage's timeout.
func (s *injector) disconnectMember(ctx context.Context) error {
	reconnect, outage := s.proxies[s.random.IntN(members)].disconnect(), upTo(s.random, 4*time.Second)
	if s.random.IntN(10) == 0 {
		outage += stageTimeout
	}
	s.reconnects.Go(func() {
		pause(ctx, outage)
		reconnect()
	})
	return nil
}
