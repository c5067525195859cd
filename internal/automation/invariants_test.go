package automation_test

import (
	"slices"
	"time"

	. "github.com/onsi/gomega"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/rollout"
)

const caughtUpBesideRun = "caught up beside another run"

// checker checks every write of a simulation. It keeps its own records, so that it does not rest
// on what the code under test records.
type checker struct {
	*fakeHub

	logs map[string]*appLog
	// targetEdits counts the edits of SyncTargets that may call for a run.
	targetEdits int
	seen        map[string]int
	tell        func(format string, args ...any)
}

// appLog is what the checker knows of one Placement.
type appLog struct {
	edits int
	// release is the last run that has succeeded, or nil. released has the digests of all, by their time.
	release  *fleetv1.UpdateRun
	released map[time.Time]string
	// origins has, for each cluster, when the run initialized whose content it has. earlier has it for what it had before.
	origins map[string]time.Time
	earlier map[[2]string]time.Time
	// made has the counts of edits that the manager had seen when it made each run.
	made map[string]editCounts
	// lastAutomatic is that of the last such run to begin.
	lastAutomatic *editCounts
	// read is edits, as of the manager's last reading of the sources.
	read int
}

type editCounts struct{ sources, targets int }

func newChecker(hub *fakeHub, seen map[string]int, tell func(string, ...any)) *checker {
	return &checker{fakeHub: hub, logs: map[string]*appLog{}, seen: seen, tell: tell}
}

func (c *checker) of(a *app) *appLog {
	if c.logs[a.Name] == nil {
		c.logs[a.Name] = &appLog{released: map[time.Time]string{}, origins: map[string]time.Time{}, earlier: map[[2]string]time.Time{}, made: map[string]editCounts{}}
	}
	return c.logs[a.Name]
}

// watch makes one write, and checks what it changed.
func (c *checker) watch(write func()) {
	statuses, specs, states := map[*fleetv1.UpdateRun]fleetv1.UpdateRunStatus{}, map[*fleetv1.Delivery]fleetv1.Delivery{}, map[*app]conditions.State{}
	for _, a := range c.apps {
		for _, run := range a.runs {
			statuses[run] = run.Status
		}
		for _, delivery := range a.deliveries {
			specs[delivery] = *delivery
		}
		states[a] = a.upToDate()
	}
	write()
	for _, a := range c.apps {
		if content := a.Status.Content; content != nil && content.Digest == a.head {
			c.of(a).read = c.of(a).edits
		}
		if state := a.upToDate(); state != states[a] {
			c.seen[string(state.Reason)]++
			c.tell("  %s is %s: %s", a.Name, state.Reason, state.Message)
		}
		for _, run := range a.runs {
			if before, existed := statuses[run]; !existed {
				c.checkCreation(a, run)
			} else if before.Message != run.Status.Message || before.Phase != run.Status.Phase {
				c.checkStatus(a, run, &before)
			}
		}
		for _, delivery := range a.deliveries {
			if was := specs[delivery]; was.Generation != delivery.Generation {
				c.checkDelivery(a, was.Spec, delivery.Spec)
			}
		}
	}
}

func (c *checker) checkCreation(a *app, run *fleetv1.UpdateRun) {
	c.tell("  %s is made: catch-up %t, %v, skips %v", run.Name, run.Spec.CatchUp, run.Annotations, run.Spec.SkipTargets)
	c.g.Expect(a.Spec.Suspend).To(BeFalse(), "no run is made while suspended")
	c.g.Expect(rollout.Started(run)).To(Equal(run.Spec.CatchUp || a.Spec.RunPolicy == fleetv1.RunPolicyAutomatic))
	for _, other := range a.runs {
		c.g.Expect(other.Status.Phase == fleetv1.RunStopped && !rollout.Started(other)).To(BeFalse(), "a stopped run holds everything")
	}
	if !run.Spec.CatchUp {
		c.of(a).made[run.Name] = editCounts{c.of(a).read, c.targetEdits}
	}
}

func (c *checker) checkStatus(a *app, run *fleetv1.UpdateRun, before *fleetv1.UpdateRunStatus) {
	c.tell("  %s (%s) is %s: %s", run.Name, run.Status.ResourceSnapshotDigestUsed, run.Status.Phase, run.Status.Message)
	log, was := c.of(a), rollout.Phases(before)
	if made, isManagers := log.made[run.Name]; isManagers && rollout.HoldsLock(run, &a.Placement) {
		delete(log.made, run.Name)
		if last := log.lastAutomatic; last != nil && last.sources == made.sources && a.Spec.RunPolicy == fleetv1.RunPolicyAutomatic {
			c.g.Expect(log.release).To(HaveField("Status.ResourceSnapshotDigestUsed", run.Status.ResourceSnapshotDigestUsed), "what has failed is not shipped again")
			c.g.Expect(made.targets).To(BeNumerically(">", last.targets), "one change makes one run")
		}
		log.lastAutomatic = &made
	}
	updated := rollout.Clusters(&run.Status, fleetv1.ClusterSucceeded)
	if run.Status.Phase == fleetv1.RunSucceeded && !run.Spec.CatchUp && slices.ContainsFunc(updated, func(name string) bool { return !isRemovedBy(run, name) }) {
		log.release, log.released[rollout.InitializedTime(run).Time] = run, run.Status.ResourceSnapshotDigestUsed
	}
	for _, cluster := range rollout.Clusters(&run.Status, fleetv1.ClusterUpdating) {
		if was[cluster] != fleetv1.ClusterUpdating {
			c.checkAdmission(a, run, rollout.TargetsByName(c.targets)[cluster])
		}
	}
}

func isRemovedBy(run *fleetv1.UpdateRun, cluster string) bool {
	stage := run.Status.DeletionStageStatus
	return stage != nil && slices.ContainsFunc(stage.Clusters, func(c fleetv1.ClusterStatus) bool { return c.ClusterName == cluster })
}

func (c *checker) checkAdmission(a *app, run *fleetv1.UpdateRun, target rollout.Target) {
	c.g.Expect(run.Spec.Started).To(HaveValue(BeTrue()), "nothing is admitted while stopped")
	c.g.Expect(a.Spec.Suspend || target.Suspended).To(BeFalse(), "nothing is admitted while suspended")
	if run.Status.Rollback != nil {
		return
	}
	for _, other := range c.apps {
		switch delivery := other.deliveries[target.Name]; {
		case isRemovedBy(run, target.Name):
			if dependsOn(other, a) && delivery != nil {
				c.g.Expect(rollout.Uninstalled(delivery)).To(BeTrue(), "removal goes in the reverse order")
			}
		case dependsOn(a, other):
			c.g.Expect(delivery != nil && delivery.Spec.State == fleetv1.DeliveryPresent && isHealthy(delivery)).To(BeTrue(), "a dependency is Ready first")
		}
	}
}

func dependsOn(a, dependency *app) bool {
	return slices.Contains(a.Spec.DependsOn, fleetv1.PlacementReference{Name: dependency.Name})
}

func isHealthy(delivery *fleetv1.Delivery) bool {
	return conditions.GetAt(delivery.Status.Conditions, fleetv1.DeliveryConditionReady, delivery.Generation).IsTrue()
}

func (c *checker) checkDelivery(a *app, was, spec fleetv1.DeliverySpec) {
	log, cluster := c.of(a), spec.TargetName
	c.tell("  %s writes %s: %s %s %v", spec.RunName, cluster, spec.State, spec.ResourceSnapshotDigest, spec.Variables)
	var writer *fleetv1.UpdateRun
	for _, run := range a.runs {
		if phase := rollout.Phases(&run.Status)[cluster]; run.UID == spec.RunUID {
			writer = run
			c.g.Expect(phase).To(Equal(fleetv1.ClusterUpdating), "only a cluster that a run is at is written")
		} else if rollout.HoldsLock(run, &a.Placement) && !rollout.Finished(run) {
			c.g.Expect(phase).To(BeEmpty(), "two runs never write one Delivery")
			c.seen[caughtUpBesideRun]++
		}
	}
	origin, content := rollout.InitializedTime(writer).Time, [2]string{cluster, spec.ResourceSnapshotDigest}
	switch {
	case writer.Status.Rollback != nil:
		log.origins[cluster] = log.earlier[content]
		return
	case was.RunUID == spec.RunUID:
		return
	case spec.State == fleetv1.DeliveryAbsent:
		delete(log.origins, cluster)
		return
	case writer.Spec.CatchUp:
		origin = writer.Status.CatchUp.ReleaseTime.Time
		c.g.Expect(log.released[origin]).To(Equal(spec.ResourceSnapshotDigest), "only what has succeeded is caught up to")
	}
	if was.ResourceSnapshotDigest != spec.ResourceSnapshotDigest {
		c.g.Expect(origin).NotTo(BeTemporally("<", log.origins[cluster]), "no cluster is downgraded")
	}
	log.origins[cluster] = origin
	if !isBad(spec.DeliveryContent) {
		log.earlier[content] = origin
	}
}

// checkEnd expects a fleet at rest, without faults.
func (c *checker) checkEnd() {
	for _, a := range c.apps {
		log, upToDate := c.of(a), a.upToDate()
		c.g.Expect(rollout.LockHolders(&a.Placement)).To(BeEmpty(), "every run ends")
		c.g.Expect(upToDate.Reason).NotTo(BeElementOf(conditions.Reason(fleetv1.ReasonCatchingUp), conditions.Reason(fleetv1.ReasonCreatingRun), conditions.Reason(fleetv1.ReasonUpdating)), a.Name)
		for _, target := range c.targets {
			delivery := a.deliveries[target.Name]
			isInstalled := delivery != nil && delivery.Spec.State == fleetv1.DeliveryPresent
			switch {
			case target.Labels["leaving"] != "":
				c.g.Expect(isInstalled && upToDate.IsTrue()).To(BeFalse(), "%s is still on %s", a.Name, target.Name)
			case upToDate.IsTrue():
				c.g.Expect(isInstalled && isHealthy(delivery)).To(BeTrue(), "%s on %s", a.Name, target.Name)
				c.g.Expect(delivery.Spec.ResourceSnapshotDigest).To(Equal(a.head))
				c.g.Expect(delivery.Spec.Variables[variables[0]]).To(Equal(target.Spec.Vars["size"]))
			case log.release == nil || isInstalled && !log.origins[target.Name].Before(rollout.InitializedTime(log.release).Time):
			case isInstalled && delivery.Spec.ResourceSnapshotDigest == log.release.Status.ResourceSnapshotDigestUsed && isHealthy(delivery):
			case !slices.Contains(a.Status.LastRelease.ExcludedTargets, target.Name):
				blocker := c.fleet().Blockers(a.Name, rollout.TargetsByName(c.targets))(target.Name, fleetv1.DeliveryPresent)
				c.g.Expect(blocker.IsPresent()).To(BeTrue(), "%s lacks the last release of %s for no reason", target.Name, a.Name)
			}
		}
	}
}
