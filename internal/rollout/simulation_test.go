package rollout_test

import (
	"fmt"
	"maps"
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

// TestSimulation rolls out to random fleets amid random events, while a checker verifies every
// write. Each seed is a subtest, so `-run TestSimulation/17$` replays one.
func TestSimulation(t *testing.T) {
	const seeds = 2000
	ran, endings := 0, map[string]int{}
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s := newSimulation(NewWithT(t), seed)
			for range s.random.IntN(300) {
				s.randomEvent()
			}
			s.runToEnd()
			ran++
			for _, s.Run = range s.runs {
				endings[s.reason()]++
			}
		})
	}
	if ran < seeds {
		return
	}
	t.Log(endings)
	for _, reason := range []string{
		fleetv1.ReasonSucceeded, fleetv1.ReasonClustersFailed, fleetv1.ReasonRolledBack, fleetv1.ReasonRollbackIncomplete,
		fleetv1.ReasonRejected, fleetv1.ReasonSuperseded, fleetv1.ReasonStale, fleetv1.ReasonCheckTimedOut,
	} {
		NewWithT(t).Expect(endings[reason]).To(BeNumerically(">", seeds/100), "the seeds must reach %s", reason)
	}
}

type simulation struct {
	*fakeHub

	checker *checker
	random  *rand.Rand
	names   []string
	// A calm fleet has no failures and one run, so it must end with every cluster updated.
	faultFree bool
}

func newSimulation(g Gomega, seed uint64) *simulation {
	s := &simulation{random: rand.New(rand.NewPCG(seed, 0))}
	s.faultFree = s.chance(25)
	strategy := fleetv1.UpdateStrategySpec{DeletionStage: fleetv1.DeletionStage{RequireApproval: new(s.chance(50))}}
	if s.chance(60) {
		strategy.OnFailure = fleetv1.FailurePolicyRollback
	}
	var targets []string
	for i := range 1 + s.random.IntN(4) {
		name := fmt.Sprint("s", i)
		strategy.Stages = append(strategy.Stages, fleetv1.Stage{
			Name: name, LabelSelector: matching("stage", fleetv1.LabelValue(name)), AllowEmpty: true, Timeout: &metav1.Duration{Duration: time.Minute},
			MaxConcurrency: s.share(1, 100), MaxFailures: s.share(0, 40), BeforeStageTasks: s.tasks(15), AfterStageTasks: s.tasks(35),
		})
		for j := range max(s.random.IntN(7), 1-i) {
			targets = append(targets, fmt.Sprint(name, "c", j, ":stage=", name))
		}
	}
	for j := range s.random.IntN(3) {
		targets = append(targets, fmt.Sprint("old", j, ":leaving=y"))
	}
	s.fakeHub = newFakeHub(g, strategy, targets...)
	s.names = slices.Sorted(maps.Keys(s.Targets))
	s.checker = newChecker(s.fakeHub)

	s.drawWindows()
	// Most clusters carry an earlier run's report, which must not count for this one.
	for _, name := range s.names {
		if s.chance(90) {
			s.withSnapshot(1, name)
			s.checker.sawHealthy(name)
		}
		if s.chance(20) {
			s.deliver(fleetv1.DeliverySpec{TargetName: name, State: fleetv1.DeliveryPresent, DeliveryContent: content(2, name), RunUID: "failed"})
			s.report(name, fleetv1.DeliveryConditionStalled)
		}
	}
	g.Expect(s.create("run0", 10)).To(Succeed())
	return s
}

func (s *simulation) chance(percent int) bool { return s.random.IntN(100) < percent }

func (s *simulation) share(least, mostPercent int) *intstr.IntOrString {
	if s.chance(50) {
		return new(intstr.FromInt(least + s.random.IntN(least*2+2)))
	}
	return new(intstr.FromString(fmt.Sprint(least+s.random.IntN(mostPercent), "%")))
}

func (s *simulation) tasks(percent int) (tasks []fleetv1.StageTask) {
	if s.chance(percent) {
		tasks = append(tasks, timedWait(time.Duration(1+s.random.IntN(90))*time.Second))
	}
	if s.chance(percent) {
		tasks = append(tasks, approval)
	}
	if s.chance(percent) {
		tasks = append(tasks, metricTask)
	}
	if s.chance(percent / 2) {
		tasks = append(tasks, jobTask)
	}
	return tasks
}

// drawWindows gives some stages a window that opens or closes within minutes of noon, by one of the clusters' two clocks.
func (s *simulation) drawWindows() {
	for _, name := range s.names {
		s.Targets[name].Object.Spec.TimeZone = []fleetv1.TimeZone{"", "Asia/Kolkata"}[s.random.IntN(2)]
	}
	for _, stage := range s.strategy.Stages {
		if !s.chance(25) {
			continue
		}
		start := noon.Add(time.Duration(s.random.IntN(2)*330+s.random.IntN(8)-4) * time.Minute)
		end := start.Add(time.Duration(1+s.random.IntN(6)*s.random.IntN(200)) * time.Minute)
		s.windows = append(s.windows, fleetv1.UpdateWindow{ObjectMeta: metav1.ObjectMeta{Name: stage.Name}, Spec: fleetv1.UpdateWindowSpec{
			TargetSelector: stage.LabelSelector,
			Allow:          []fleetv1.WeeklyPeriod{{Start: fleetv1.TimeOfDay(start.Format("15:04")), End: fleetv1.TimeOfDay(end.Format("15:04"))}},
		}})
	}
}

// randomEvent makes one random thing happen.
func (s *simulation) randomEvent() {
	s.Run = s.runs[s.random.IntN(len(s.runs))]
	anyone := s.names[s.random.IntN(len(s.names))]
	switch n := s.random.IntN(230); {
	case n >= 200:
		s.randomGateEvent(n - 200)
	case n < 60:
		s.step(false)
	case n < 72:
		s.step(true)
	case n < 92:
		s.setStarted(new(true))
	case n < 102:
		s.setStarted([]*bool{nil, new(false)}[s.random.IntN(2)])
	case n < 150:
		s.syncOne(fleetv1.DeliveryConditionReady)
	case n < 160:
		s.answer(fleetv1.DecisionApproved)
	case s.faultFree:
	case n < 165:
		s.syncOne(fleetv1.DeliveryConditionStalled)
	case n < 179:
		s.pass(time.Duration(s.random.IntN(40)) * time.Second)
	case n < 183:
		s.setReady(anyone, notReady)
	case n < 188:
		s.setReady(anyone, ready)
	case n < 193:
		if s.Deliveries[anyone] != nil {
			s.report(anyone, fleetv1.DeliveryConditionApplied) // It falls over.
		}
	case n < 194:
		delete(s.Targets, anyone)
		delete(s.Deliveries, anyone)
	case n < 196:
		s.Run.Spec.SkipTargets = []string{anyone}
	case n < 198:
		s.answer(fleetv1.DecisionRejected)
	case len(s.runs) < 3:
		if other := s.Run.Name; s.create(fmt.Sprint("run", len(s.runs)), int32(10+len(s.runs))) == nil && s.chance(70) {
			s.Run.Spec.Supersedes = other
		}
	}
}

// randomGateEvent takes a number below 30.
func (s *simulation) randomGateEvent(n int) {
	switch {
	case n < 20 || s.faultFree:
		s.checkOne(checkPassed)
	case n < 23:
		s.checkOne(checkFailed)
	case n < 26:
		s.checkOne(noData)
	case n < 27 && s.chance(30):
		s.checkOne(badQuery)
	case n < 29:
		s.freeze(time.Duration(1+s.random.IntN(120)) * time.Second)
	default:
		s.Run.Spec.SkipTargets = nil
	}
}

// checkOne has a connected syncer report on a Check, and returns false if none can.
func (s *simulation) checkOne(state conditions.State) bool {
	open := slices.DeleteFunc(s.openChecks(), func(c *fleetv1.Check) bool { return !s.Targets[c.Spec.TargetName].Ready.IsTrue() })
	if len(open) > 0 {
		s.reportCheck(open[s.random.IntN(len(open))], state)
	}
	return len(open) > 0
}

// syncOne has a connected syncer report on a cluster in flight, and returns false if none can.
func (s *simulation) syncOne(t conditions.Type) bool {
	waiting := slices.DeleteFunc(rollout.Clusters(&s.Run.Status, updating), func(name string) bool {
		return s.Deliveries[name] == nil || !s.Targets[name].Ready.IsTrue()
	})
	if len(waiting) == 0 {
		return false
	}
	cluster := waiting[s.random.IntN(len(waiting))]
	if s.report(cluster, t); t == fleetv1.DeliveryConditionReady {
		s.checker.sawHealthy(cluster)
	}
	return true
}

// step reconciles once. A crash may come before any write.
func (s *simulation) step(crash bool) {
	for write := range s.writes {
		if crash && s.chance(40) {
			s.pass(time.Millisecond)
			s.ManagerStart = s.Now
			return
		}
		s.checker.watch(write)
	}
}

// runToEnd starts every run, and from then on reconciles only after a change or at the deadline that
// a run asked for. They must all end all the same.
func (s *simulation) runToEnd() {
	for _, s.Run = range s.runs {
		s.setStarted(new(true))
	}
	for range 40 * len(s.names) * len(s.runs) {
		var holder *fleetv1.UpdateRun
		for range 2 * len(s.runs) {
			for _, s.Run = range s.runs {
				s.step(false)
			}
		}
		for _, run := range s.runs {
			if rollout.HoldsLock(run, &s.placement) {
				holder = run
			}
		}
		if holder == nil {
			break
		}
		s.Run = holder
		s.unblock()
	}
	for _, s.Run = range s.runs {
		s.g.Expect(rollout.Finished(s.Run)).To(BeTrue(), "every run ends, and this says: %s", s.Run.Status.Message)
		s.g.Expect(s.phases()).NotTo(ContainElement(updating))
	}
	if s.faultFree {
		s.g.Expect(s.phases()).To(HaveEach(succeeded))
	}
}

// unblock lets the current run come to rest, and then gives it the next thing that it waits for.
func (s *simulation) unblock() {
	s.step(false)
	s.step(false)
	if rollout.Finished(s.Run) {
		return
	}
	again := s.next()
	s.g.Expect(again.Status).To(Equal(s.Run.Status), "with no change, a step writes nothing")
	s.g.Expect(len(again.Deliveries) + len(again.ApprovalRequests) + len(again.Checks)).To(BeZero())

	silent := !s.faultFree && !again.Deadline.IsZero() && s.chance(5)
	if silent || !s.syncOne(fleetv1.DeliveryConditionReady) && !s.checkOne(checkPassed) && !s.answer(fleetv1.DecisionApproved) {
		s.g.Expect(again.Deadline).To(BeTemporally(">", s.Now), "a run that waits for nobody must have a deadline")
		s.Now = again.Deadline
	}
}
