package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"sync"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice-fleet/sluice/internal/names"
)

// injector causes the faults.
type injector struct {
	*fleet

	user    *user
	visits  *visits
	random  *rand.Rand
	caused  map[string]int
	lasting sync.WaitGroup
}

type fault struct {
	name string
	// share is how many of a round of 40 are this fault.
	share int
	cause func(*injector, context.Context) error
}

var faults = []fault{
	{"flip started", 8, (*injector).toggleStarted},
	{"kill a manager", 2, func(s *injector, ctx context.Context) error { return s.signalManager(ctx, syscall.SIGKILL) }},
	{"end a manager", 2, func(s *injector, ctx context.Context) error { return s.signalManager(ctx, syscall.SIGTERM) }},
	{"kill a syncer", 6, func(s *injector, ctx context.Context) error { return killSyncer(ctx, pick(s.random, s.staying)) }},
	{"cut a member off", 5, (*injector).disconnectMember},
	{"freeze a process", 3, (*injector).freezeProcess},
	{"take the hub down", 1, func(s *injector, ctx context.Context) error {
		return s.Hub.WithoutAPIServer(func() { pause(ctx, upTo(s.random, 12*time.Second)) })
	}},
	{"restart a member's API server", 1, func(s *injector, _ context.Context) error { return pick(s.random, s.staying).RestartAPIServer() }},
	{"restore a member's etcd", 1, (*injector).restoreMember},
	{"lose an inventory", 3, (*injector).loseInventory},
	{"take the repository down", 2, (*injector).breakRepository},
	{"skew a member's clock", 2, (*injector).skewClock},
	{"close a window", 1, (*injector).closeWindow},
	{"join or leave", 3, func(s *injector, _ context.Context) error { s.visits.next(); return nil }},
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

// inject takes faults from shuffled rounds, so that even a short test has every kind.
func (s *injector) inject(ctx context.Context, n int) error {
	defer s.lasting.Wait()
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
		if pause(ctx, upTo(s.random, 2*time.Second)); ctx.Err() != nil {
			return ctx.Err()
		}
		fmt.Printf("%s fault: %s\n", time.Now().Format(time.TimeOnly), round[0].name)
		if err := round[0].cause(s, ctx); err != nil {
			return fmt.Errorf("could not %s: %w", round[0].name, err)
		}
		s.caused[round[0].name]++
		round = round[1:]
	}
	return nil
}

// endLater lets a fault last while others strike. One in six outlasts the stages' timeout, and a leader's Lease.
func (s *injector) endLater(ctx context.Context, end func()) {
	outage := upTo(s.random, 4*time.Second)
	if s.random.IntN(6) == 0 {
		outage += stageTimeout + 2*deadlineSlack
	}
	s.lasting.Go(func() {
		pause(ctx, outage)
		end()
	})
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

// signalManager waits for a process, if the last one has not been replaced yet. So does killSyncer.
func (s *injector) signalManager(ctx context.Context, signal syscall.Signal) error {
	manager := pick(s.random, managers)
	return retry(ctx, func(context.Context) error { return s.Pods.Signal(manager, signal) })
}

func killSyncer(ctx context.Context, m member) error {
	return retry(ctx, func(context.Context) error { return m.syncer.Signal(syscall.SIGKILL) })
}

func (s *injector) disconnectMember(ctx context.Context) error {
	s.endLater(ctx, pick(s.random, s.staying).link.disconnect())
	return nil
}

func (s *injector) freezeProcess(ctx context.Context) error {
	manager, syncer := pick(s.random, managers), pick(s.random, s.staying).syncer
	signal := pick(s.random, []func(syscall.Signal) error{syncer.Signal, func(signal syscall.Signal) error { return s.Pods.Signal(manager, signal) }})
	err := retry(ctx, func(context.Context) error { return signal(syscall.SIGSTOP) })
	s.endLater(ctx, func() { _ = signal(syscall.SIGCONT) }) // It may have been killed meanwhile.
	return err
}

// restoreMember takes it back by a few seconds of releases.
func (s *injector) restoreMember(ctx context.Context) error {
	m := pick(s.random, s.staying)
	backup, err := os.MkdirTemp(s.dir, "backup-")
	if err != nil {
		return err
	}
	restored := s.histories[m.Name].mark()
	if err := m.BackUp(backup); err != nil {
		return err
	}
	pause(ctx, 3*time.Second+upTo(s.random, 7*time.Second))
	return errors.Join(restored(func() error { return s.Restore(m.Cluster, backup) }), os.RemoveAll(backup))
}

func (s *injector) loseInventory(ctx context.Context) error {
	m, placement := pick(s.random, s.staying), pick(s.random, []string{app, base, chart})
	inventory := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: names.MemberNamespace, Name: names.Inventory(namespace, placement)}}
	return retry(ctx, func(ctx context.Context) error { return client.IgnoreNotFound(m.Client.Delete(ctx, inventory)) })
}

func (s *injector) breakRepository(ctx context.Context) error {
	s.forge.AnswerWith(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
	s.endLater(ctx, func() { s.forge.AnswerWith(nil) })
	return nil
}

// skewClock is a node that comes back with the wrong time, by up to two hours either way.
func (s *injector) skewClock(ctx context.Context) error {
	m := pick(s.random, s.staying[firstPulling:])
	defer m.link.disconnect()()
	m.clock.skew.Store(int64(upTo(s.random, 4*time.Hour) - 2*time.Hour))
	return killSyncer(ctx, m)
}

// closeWindow announces a freeze well ahead, so that every manager can know of it.
func (s *injector) closeWindow(ctx context.Context) error {
	from := time.Now().Add(stageTimeout)
	window := fmt.Sprintf(`{apiVersion: fleet.sluice.dev/v1alpha1, kind: UpdateWindow, metadata: {name: freeze-%d}, spec: {targetSelector: {}, freezes: [{from: %q, until: %q}]}}`,
		from.Unix(), from.Format(time.RFC3339), from.Add(8*time.Second).Format(time.RFC3339))
	return retry(ctx, func(ctx context.Context) error {
		_, err := s.Hub.Kubectl(ctx, window, "apply", "--filename=-")
		return err
	})
}
