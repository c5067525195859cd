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

// storm causes the faults.
type storm struct {
	*fleet

	operator *operator
	random   *rand.Rand
	caused   map[string]int
	mending  sync.WaitGroup
}

type fault struct {
	name string
	// share is how many of a hand of 25 are this fault.
	share int
	cause func(*storm, context.Context) error
}

var faults = []fault{
	{"flip started", 8, (*storm).flip},
	{"kill the manager", 6, (*storm).killManager},
	{"kill a syncer", 5, (*storm).killSyncer},
	{"cut a member off", 4, (*storm).cutMember},
	{"restart the hub's API server", 1, func(s *storm, _ context.Context) error { return s.Hub.RestartAPIServer() }},
	{"restart a member's API server", 1, func(s *storm, _ context.Context) error { return s.Members[s.random.IntN(members)].RestartAPIServer() }},
}

// rage deals faults from shuffled hands, so that even a short storm has every kind.
func (s *storm) rage(ctx context.Context, n int) error {
	defer s.mending.Wait()
	var hand []fault
	for range n {
		if len(hand) == 0 {
			for _, f := range faults {
				for range f.share {
					hand = append(hand, f)
				}
			}
			s.random.Shuffle(len(hand), func(i, j int) { hand[i], hand[j] = hand[j], hand[i] })
		}
		if pause(ctx, upTo(s.random, 1500*time.Millisecond)); ctx.Err() != nil {
			return ctx.Err()
		}
		if err := hand[0].cause(s, ctx); err != nil {
			return fmt.Errorf("could not %s: %w", hand[0].name, err)
		}
		s.caused[hand[0].name]++
		hand = hand[1:]
	}
	return nil
}

// flip stops the run for long enough to free a slot, and then stops it again right after each
// start. That is when the manager is about to admit a cluster.
func (s *storm) flip(ctx context.Context) error {
	for range 1 + s.random.IntN(3) {
		if err := s.operator.setStarted(ctx, false); err != nil {
			return err
		}
		pause(ctx, upTo(s.random, time.Second))
		if err := s.operator.setStarted(ctx, true); err != nil {
			return err
		}
		pause(ctx, upTo(s.random, 3*time.Millisecond))
	}
	return nil
}

func (s *storm) killManager(ctx context.Context) error { return s.kill(ctx, sandbox.Manager) }

func (s *storm) killSyncer(ctx context.Context) error {
	return s.kill(ctx, client.ObjectKey{Namespace: namespace, Name: names.Syncer(s.Members[s.random.IntN(members)].Name)})
}

// kill waits for a process to kill, if the last one has not been replaced yet.
func (s *storm) kill(ctx context.Context, deployment client.ObjectKey) error {
	return persist(ctx, func(context.Context) error { return s.Pods.Signal(deployment, syscall.SIGKILL) })
}

// cutMember lasts while other faults strike. One cut in ten outlasts the stage's timeout.
func (s *storm) cutMember(ctx context.Context) error {
	mend, outage := s.cables[s.random.IntN(members)].cut(), upTo(s.random, 4*time.Second)
	if s.random.IntN(10) == 0 {
		outage += stageTimeout
	}
	s.mending.Go(func() {
		pause(ctx, outage)
		mend()
	})
	return nil
}
