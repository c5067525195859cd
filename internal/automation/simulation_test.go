package automation_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/rollout"
)

var seedCount = flag.Int("seeds", 150, "How many fleets TestSimulation draws.")

// TestSimulation keeps random fleets current amid random events, while a checker verifies every
// write. Each seed is a subtest, so `-run TestSimulation/17$ -v` replays one, and prints its story.
func TestSimulation(t *testing.T) {
	seeds := *seedCount
	ran, seen := 0, map[string]int{}
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s := newSimulation(NewWithT(t), seed, seen)
			defer func() {
				if t.Failed() {
					t.Log(strings.Join(s.story, "\n"))
				}
			}()
			for range s.random.IntN(60) {
				s.randomEvent()
				s.work(s.random.IntN(60))
			}
			s.endFaults()
			s.checker.checkEnd()
			s.fixEverything()
			ran++
		})
	}
	if t.Log(seen); ran < seeds {
		return
	}
	for _, reason := range []string{
		fleetv1.ReasonCatchingUp, fleetv1.ReasonRunFailed, fleetv1.ReasonRolledBack, fleetv1.ReasonTargetsFailed, fleetv1.ReasonTargetsBehind,
		fleetv1.ReasonSuspended, fleetv1.ReasonStopped, fleetv1.ReasonNotStarted, fleetv1.ReasonWaitingForDependencies, caughtUpBesideRun,
	} {
		NewWithT(t).Expect(seen[reason]).To(BeNumerically(">", seeds/100), "the seeds must reach %s", reason)
	}
}

type simulation struct {
	*fakeHub

	checker *checker
	random  *rand.Rand
	story   []string
	commits int
}

func newSimulation(g Gomega, seed uint64, seen map[string]int) *simulation {
	s := &simulation{random: rand.New(rand.NewPCG(seed, 1)), fakeHub: &fakeHub{
		g: g, now: time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC), approvals: map[string]fleetv1.ApprovalRequestSpec{},
	}}
	s.checker = newChecker(s.fakeHub, seen, s.tell)
	if s.strategy.DeletionStage.RequireApproval = new(s.chance(50)); s.chance(60) {
		s.strategy.OnFailure = fleetv1.FailurePolicyRollback
	}
	for _, name := range []string{"canary", "prod"} {
		stage := fleetv1.Stage{
			Name: name, LabelSelector: fleetv1.LabelSelector{MatchLabels: map[string]fleetv1.LabelValue{"stage": fleetv1.LabelValue(name)}},
			AllowEmpty: true, Timeout: &metav1.Duration{Duration: time.Minute},
			MaxConcurrency: new(intstr.FromInt(1 + s.random.IntN(2))), MaxFailures: new(intstr.FromInt(s.random.IntN(2))),
		}
		if s.chance(50) {
			stage.AfterStageTasks = []fleetv1.StageTask{{Type: fleetv1.TaskApproval}}
		}
		s.strategy.Stages = append(s.strategy.Stages, stage)
	}
	for i := range 1 + s.random.IntN(3) {
		a := &app{deliveries: map[string]*fleetv1.Delivery{}}
		a.Name, a.UID, a.Generation, a.Spec.RunPolicy = fmt.Sprint("app", i), types.UID(fmt.Sprint(i)), 1, fleetv1.RunPolicyAutomatic
		a.Spec.TargetSelector.MatchExpressions = []fleetv1.LabelRequirement{{Key: "leaving", Operator: metav1.LabelSelectorOpDoesNotExist}}
		if s.chance(20) {
			a.Spec.RunPolicy = fleetv1.RunPolicyPropose
		}
		if i > 0 && s.chance(70) {
			a.Spec.DependsOn = []fleetv1.PlacementReference{{Name: s.apps[s.random.IntN(i)].Name}}
		}
		s.apps = append(s.apps, a)
		s.commit(a, "good")
	}
	for range 1 + s.random.IntN(3) {
		s.join()
	}
	return s
}

func (s *simulation) chance(percent int) bool { return s.random.IntN(100) < percent }

func (s *simulation) tell(format string, args ...any) {
	s.story = append(s.story, fmt.Sprintf(format, args...))
}

func (s *simulation) commit(a *app, kind string) {
	s.commits++
	s.setHead(a, fmt.Sprint(kind, s.commits))
}

func (s *simulation) setHead(a *app, head string) {
	if s.tell("%s has the sources %q", a.Name, head); head != a.head {
		a.head = head
		s.checker.of(a).edits++
	}
}

func (s *simulation) join() {
	target := fleetv1.SyncTarget{ObjectMeta: metav1.ObjectMeta{
		Name: fmt.Sprint("c", len(s.targets)), CreationTimestamp: metav1.NewTime(s.now), Labels: map[string]string{"stage": s.strategy.Stages[s.random.IntN(2)].Name},
	}}
	target.Spec.Vars = map[string]fleetv1.VariableValue{"size": "small"}
	setReady(&target, s.chance(80))
	s.targets = append(s.targets, target)
	s.tell("%s joins in %s, ready %t", target.Name, target.Labels["stage"], isReady(&target))
}

// work reconciles objects at random. A crash may come before any write.
func (s *simulation) work(reconciles int) {
	for range reconciles {
		all := s.reconciles()
		for write := range all[s.random.IntN(len(all))] {
			if s.chance(5) {
				break
			}
			s.checker.watch(write)
		}
		if s.now = s.now.Add(50 * time.Millisecond); s.chance(3) {
			s.decide(fleetv1.DecisionApproved)
		}
	}
}

func (s *simulation) randomEvent() {
	a := s.apps[s.random.IntN(len(s.apps))]
	switch n := s.random.IntN(100); {
	case n < 12:
		s.commit(a, "good")
	case n < 17:
		s.commit(a, "bad")
	case n < 20 && len(a.snapshots) > 0:
		s.setHead(a, a.snapshots[s.random.IntN(len(a.snapshots))])
	case n < 22:
		s.setHead(a, "")
	case n < 32 && len(s.targets) < 7:
		s.join()
	case n < 42:
		s.tell("time passes")
		s.now = s.now.Add(time.Duration(s.random.IntN(90)) * time.Second)
	case n < 72:
		s.changeTarget(&s.targets[s.random.IntN(len(s.targets))])
	default:
		s.actAsPerson(a)
	}
}

func (s *simulation) changeTarget(target *fleetv1.SyncTarget) {
	switch n := s.random.IntN(100); {
	case n < 40:
		setReady(target, s.chance(60))
	case n < 55:
		target.Spec.Vars["size"] = []fleetv1.VariableValue{"small", "medium", "large", "bad"}[s.random.IntN(4)]
		s.checker.targetEdits++
	case n < 70:
		if delete(target.Labels, "leaving"); s.chance(50) && target.Name != "c0" {
			target.Labels["leaving"] = "yes"
		}
		s.checker.targetEdits++
	case n < 80:
		target.Spec.Unschedulable = s.chance(40)
		s.checker.targetEdits++
	case n < 90:
		target.Spec.Suspend = s.chance(40)
	default:
		s.rebuild(target)
	}
	s.tell("%s: ready %t, %v, %v, unschedulable %t, suspend %t", target.Name, isReady(target), target.Labels, target.Spec.Vars, target.Spec.Unschedulable, target.Spec.Suspend)
}

func (s *simulation) rebuild(target *fleetv1.SyncTarget) {
	for _, a := range s.apps {
		if delivery := a.deliveries[target.Name]; delivery != nil && delivery.Spec.State == fleetv1.DeliveryPresent && isHealthy(delivery) {
			w := conditions.For(&delivery.Status.Conditions, delivery.Generation, s.now)
			w.Set(fleetv1.DeliveryConditionRebuilt, conditions.True(fleetv1.ReasonClusterRebuilt, "all is lost"))
			w.Set(fleetv1.DeliveryConditionReady, conditions.False(fleetv1.ReasonObjectMissing, "all is lost"))
			delete(s.checker.of(a).origins, target.Name)
			s.tell("%s loses %s", target.Name, a.Name)
		}
	}
}

func (s *simulation) actAsPerson(a *app) {
	run := &fleetv1.UpdateRun{}
	if len(a.runs) > 0 {
		run = a.runs[max(0, len(a.runs)-1-s.random.IntN(2))]
	}
	switch n := s.random.IntN(100); {
	case n < 50:
		if !rollout.Finished(run) {
			setStarted(run, n < 38)
			s.tell("%s gets started: %t", run.Name, n < 38)
		}
	case n < 65:
		a.Spec.Suspend = s.chance(40)
		a.Generation++
		s.tell("%s gets suspend: %t", a.Name, a.Spec.Suspend)
	case n < 73:
		s.tell("a rejection: %t", s.decide(fleetv1.DecisionRejected))
	case n < 85 && len(a.snapshots) > 0:
		index := 1 + s.random.Int32N(int32(len(a.snapshots)))
		s.create(a, &fleetv1.UpdateRun{Spec: fleetv1.UpdateRunSpec{ResourceSnapshotIndex: &index, Started: new(true), Supersedes: a.Status.ActiveRun}})
		for _, holder := range a.runs {
			if holder.Name == a.Status.ActiveRun {
				setStarted(holder, false)
			}
		}
		s.tell("a person ships snapshot %d of %s", index, a.Name)
	case rollout.Finished(run):
		// The manager has seen it, as it does within moments.
		for write := range s.automate(a) {
			s.checker.watch(write)
		}
		a.deleteRun(run.Name)
		s.tell("%s is deleted", run.Name)
	}
}

func setStarted(run *fleetv1.UpdateRun, started bool) {
	run.Spec.Started = &started
	run.Generation++
}

func (s *simulation) endFaults() {
	s.tell("the faults end")
	for i := range s.targets {
		setReady(&s.targets[i], true)
		s.targets[i].Spec.Suspend, s.targets[i].Spec.Unschedulable = false, false
	}
	s.checker.targetEdits++
	for _, a := range s.apps {
		if a.Spec.Suspend {
			a.Spec.Suspend = false
			a.Generation++
		}
	}
	s.settle()
}

// settle starts every run, approves every gate, and lets time pass only to a deadline that a reconcile asks for.
func (s *simulation) settle() {
	for range 2000 {
		s.deadline = time.Time{}
		changed := false
		for _, reconcile := range s.reconciles() {
			for write := range reconcile {
				s.checker.watch(write)
				changed = true
			}
		}
		if changed || s.decide(fleetv1.DecisionApproved) || s.startOne() {
			continue
		}
		if s.deadline.IsZero() {
			return
		}
		s.g.Expect(s.deadline).To(BeTemporally(">", s.now))
		s.now = s.deadline
	}
	s.g.Expect(s.story).To(BeEmpty(), "all writes cease")
}

func (s *simulation) startOne() bool {
	for _, a := range s.apps {
		if i := slices.IndexFunc(a.runs, func(run *fleetv1.UpdateRun) bool { return !rollout.Finished(run) && !rollout.Started(run) }); i >= 0 {
			setStarted(a.runs[i], true)
			s.tell("%s is started", a.runs[i].Name)
			return true
		}
	}
	return false
}

// fixEverything shows that no history keeps a good commit from every cluster.
func (s *simulation) fixEverything() {
	for i := range s.targets {
		s.targets[i].Spec.Vars["size"] = "small"
	}
	s.checker.targetEdits++
	for _, a := range s.apps {
		s.commit(a, "good")
		s.settle()
	}
	// A dependency's run may have timed out on its removal, which had to wait for a dependent.
	for _, a := range slices.Backward(s.apps) {
		s.commit(a, "good")
		s.settle()
	}
	for _, a := range s.apps {
		s.g.Expect(a.upToDate()).To(HaveField("Reason", BeEquivalentTo(fleetv1.ReasonUpToDate)), a.Name)
	}
	s.checker.checkEnd()
}
