package rollout_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/rollout"
)

// TestSimulation rolls out to random fleets amid random events. Each seed is a subtest, so
// `-run TestSimulation/17$` replays one.
func TestSimulation(t *testing.T) {
	const seeds = 2000
	ran, outcomes := 0, map[fleetv1.RunPhase]int{}
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s := newSimulation(NewWithT(t), seed)
			for range s.random.IntN(120) {
				s.disturb()
			}
			s.runOut()
			ran++
			outcomes[s.Run.Status.Phase]++
		})
	}
	if ran == seeds {
		NewWithT(t).Expect(outcomes).To(And(
			HaveKeyWithValue(fleetv1.RunSucceeded, BeNumerically(">", seeds/4)),
			HaveKeyWithValue(fleetv1.RunFailed, BeNumerically(">", seeds/10))), "the seeds must reach both endings")
	}
}

type simulation struct {
	*world

	g      Gomega
	random *rand.Rand
	names  []string
	// limits are each stage's concurrency, worked out apart from the code under test.
	limits []int
	// calm fleets have no failures, so they must end with every cluster updated.
	calm    bool
	written map[string]int
}

func newSimulation(g Gomega, seed uint64) *simulation {
	random := rand.New(rand.NewPCG(seed, 0))
	s := &simulation{g: g, random: random, calm: random.IntN(2) == 0, written: map[string]int{}}
	var targets []string
	var stages []fleetv1.Stage
	for i := range 1 + random.IntN(4) {
		size := random.IntN(9)
		if i == 0 {
			size++
		}
		limit := 1 + random.IntN(4)
		concurrency := intstr.FromInt32(int32(limit))
		if percent := 1 + random.IntN(200); percent <= 100 {
			limit, concurrency = max(1, size*percent/100), intstr.FromString(fmt.Sprint(percent, "%"))
		}
		name := fmt.Sprint("s", i)
		s.limits = append(s.limits, limit)
		stages = append(stages, fleetv1.Stage{
			Name: name, LabelSelector: matching("stage", fleetv1.LabelValue(name)), AllowEmpty: true,
			MaxConcurrency: &concurrency, Timeout: &metav1.Duration{Duration: time.Minute},
		})
		for j := range size {
			s.names = append(s.names, fmt.Sprint(name, "c", j))
			targets = append(targets, fmt.Sprint(name, "c", j, ":stage=", name))
		}
	}
	s.world = newWorld(g, fleetOf(g, targets...), stages...)

	// Some clusters carry an earlier run's report, which must not count.
	for _, name := range s.names {
		if random.IntN(2) == 0 {
			s.Deliveries[name] = &fleetv1.Delivery{ObjectMeta: metav1.ObjectMeta{Generation: 1}}
			s.report(name, fleetv1.DeliveryConditionReady)
			if random.IntN(2) == 0 {
				s.report(name, fleetv1.DeliveryConditionStalled)
			}
		}
	}
	return s
}

// disturb makes one random thing happen.
func (s *simulation) disturb() {
	anyone := s.names[s.random.IntN(len(s.names))]
	switch n := s.random.IntN(100); {
	case n < 30:
		s.step(false)
	case n < 35:
		s.step(true)
	case n < 48:
		s.setStarted(new(true))
	case n < 56:
		s.setStarted([]*bool{nil, new(false)}[s.random.IntN(2)])
	case n < 85:
		s.answer(fleetv1.DeliveryConditionReady)
	case s.calm:
	case n < 87:
		s.answer(fleetv1.DeliveryConditionStalled)
	case n < 92:
		s.pass(time.Duration(s.random.IntN(30)) * time.Second)
	case n < 95:
		s.setReady(anyone, notReady)
	case n < 98:
		s.setReady(anyone, ready)
	case n < 99:
		delete(s.Targets, anyone)
	default:
		s.Run.Spec.SkipTargets = []string{anyone}
	}
}

// answer has one syncer report on what this run delivered, and returns false if none can.
func (s *simulation) answer(t conditions.Type) bool {
	waiting := slices.DeleteFunc(rollout.InFlight(&s.Run.Status), func(name string) bool { return s.written[name] == 0 })
	if len(waiting) == 0 {
		return false
	}
	s.report(waiting[s.random.IntN(len(waiting))], t)
	return true
}

// runOut starts the run, and from then on reconciles only after a report or at the deadline
// that the run asked for. It must end all the same.
func (s *simulation) runOut() {
	s.setStarted(new(true))
	for range 3 * (len(s.names) + 1) {
		if s.step(false); rollout.Finished(s.Run) {
			break
		}
		if silent := !s.calm && s.random.IntN(20) == 0; silent || !s.answer(fleetv1.DeliveryConditionReady) {
			s.g.Expect(s.deadline).To(BeTemporally(">", s.Now), "a run that waits must have a deadline")
			s.Now = s.deadline
		}
	}
	s.g.Expect(rollout.Finished(s.Run)).To(BeTrue(), "it always ends")
	s.g.Expect(s.phases()).NotTo(ContainElement(updating))
	want := fleetv1.RunSucceeded
	if slices.Contains(s.phases(), failed) {
		want = fleetv1.RunFailed
	}
	s.g.Expect(s.Run.Status.Phase).To(Equal(want))
	if s.calm {
		s.g.Expect(s.phases()).To(HaveEach(succeeded))
	}
}

// step reconciles once and checks the invariants. A crash loses some of the Delivery writes.
func (s *simulation) step(crash bool) {
	if rollout.Finished(s.Run) {
		return
	}
	before := s.Run.Status.DeepCopy()
	deliver := s.decide()
	s.check(before)
	if crash {
		deliver = deliver[:s.random.IntN(len(deliver)+1)]
		s.pass(time.Millisecond)
		s.UpSince = s.Now
	}
	for _, spec := range deliver {
		cluster := spec.TargetName
		s.g.Expect(rollout.InFlight(&s.Run.Status)).To(ContainElement(cluster), "only an admitted cluster is written")
		s.written[cluster]++
		s.g.Expect(s.written[cluster]).To(Equal(1), "each cluster is written once")
		s.deliver(spec)
	}
	if !crash && !rollout.Finished(s.Run) {
		again := rollout.Next(s.Facts)
		s.g.Expect(again.Status).To(Equal(s.Run.Status), "with no news, a second step writes nothing")
		s.g.Expect(again.Deliver).To(BeEmpty())
	}
}

func (s *simulation) check(before *fleetv1.UpdateRunStatus) {
	stopped := s.Run.Spec.Started == nil || !*s.Run.Spec.Started
	earlierDone, anyFailed := true, slices.Contains(s.phases(), failed)
	for i, stage := range s.Run.Status.StagesStatus {
		inFlight, done := 0, true
		for j, cluster := range stage.Clusters {
			was, is := before.StagesStatus[i].Clusters[j].Phase, cluster.Phase
			if is == updating {
				inFlight++
			}
			done = done && (is == succeeded || is == skipped)
			if was == is {
				continue
			}
			s.g.Expect(was).To(BeElementOf(pending, updating), "a result is final")
			s.g.Expect(is).NotTo(Equal(pending))
			if is == updating {
				s.g.Expect(stopped).To(BeFalse(), "nothing is admitted while stopped")
				s.g.Expect(earlierDone).To(BeTrue(), "stages go in order")
				s.g.Expect(s.Targets[cluster.ClusterName].Ready.IsTrue()).To(BeTrue(), "only a Ready target is admitted")
				s.g.Expect(anyFailed).To(BeFalse(), "nothing is admitted after a failure")
			}
			if is == succeeded {
				delivery := s.Deliveries[cluster.ClusterName]
				s.g.Expect(s.written[cluster.ClusterName]).To(Equal(1))
				s.g.Expect(delivery.Status.Conditions).To(ConsistOf(And(
					HaveField("Type", fleetv1.DeliveryConditionReady), HaveField("ObservedGeneration", delivery.Generation))), "only a current report counts")
			}
		}
		s.g.Expect(inFlight).To(BeNumerically("<=", s.limits[i]), "never above maxConcurrency")
		earlierDone = earlierDone && done
	}
}
