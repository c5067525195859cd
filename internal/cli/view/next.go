package view

import (
	"slices"
	"strings"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
)

// Commands words the commands that the plugin suggests.
type Commands struct {
	// Flags are those that the user passed to choose a hub and a namespace, quoted for a shell.
	Flags []string
}

// For returns a command that can be pasted.
func (c Commands) For(words ...string) string {
	return strings.Join(slices.Concat([]string{"kubectl", "sluice"}, words, c.Flags), " ")
}

// Next suggests a command.
func (c Commands) Next(words ...string) Line { return c.suggest("Next", words...) }

// Then suggests a command to follow the one before.
func (c Commands) Then(words ...string) Line { return c.suggest("then", words...) }

// Or suggests a command in place of the one before.
func (c Commands) Or(words ...string) Line { return c.suggest("  or", words...) }

func (c Commands) suggest(lead string, words ...string) Line {
	return Line{styled(plain, lead+": "), styled(bold, c.For(words...))}
}

func (s Status) next() []Line {
	c, run := s.Commands, s.Run.Name
	switch s.phase() {
	case fleetv1.RunPending:
		return nil
	case fleetv1.RunInitialized:
		return []Line{c.Next("diff", run), c.Then("start", run)}
	case fleetv1.RunSucceeded:
		return []Line{c.Next("fleet")}
	case fleetv1.RunFailed:
		return s.afterFailure()
	case fleetv1.RunStopped:
		if cluster := s.first(fleetv1.ClusterFailed); cluster != "" && s.Run.Status.Rollback == nil {
			return []Line{c.Next("retry", run), c.Or("skip", run, cluster), c.Then("start", run)}
		}
		return []Line{c.Next("start", run)}
	case fleetv1.RunStopping:
		return []Line{c.Next("stop", run, "--wait")}
	default:
		return s.whileStarted()
	}
}

func (s Status) whileStarted() []Line {
	c, run := s.Commands, s.Run.Name
	if _, _, open := OpenApproval(s.Run); open {
		return []Line{c.Next("approve", run), c.Or("reject", run)}
	}
	reason := s.progressing().Reason
	if reason == fleetv1.ReasonWaitingForPlacement {
		return []Line{c.suggest("To go first", "start", run, "--take-over")}
	}
	for _, g := range s.groups() {
		if g.standing == notReady && reason == fleetv1.ReasonWaitingForTargets || g.standing == unhealthy && reason == fleetv1.ReasonWaitingForHealth {
			return []Line{c.suggest("To go on without it", "skip", run, g.names[0])}
		}
	}
	if s.Watching {
		return []Line{c.suggest("To stop", "stop", run)}
	}
	return []Line{c.Next("status", run, "--watch")}
}

func (s Status) afterFailure() []Line {
	c, placement := s.Commands, s.Run.Spec.PlacementName
	switch reason := s.outcome().Reason; {
	case reason == fleetv1.ReasonPlacementNotFound:
		return nil
	case reason != fleetv1.ReasonClustersFailed && reason != fleetv1.ReasonRejected && s.Run.Status.Rollback == nil:
		return []Line{c.Next("history", placement)}
	case reason == fleetv1.ReasonRolledBack || s.Run.Status.ResourceSnapshotIndexUsed == 1:
		return []Line{Text("Release a fix if the manifests are at fault."), c.suggest("If not", "retry", s.Run.Name)}
	}
	return []Line{c.Next("rollback", placement), c.Or("retry", s.Run.Name)}
}

// first names the first cluster in a phase, if there is one.
func (s Status) first(phase fleetv1.ClusterPhase) string {
	for _, stage := range Stages(s.Run) {
		for _, cluster := range stage.Clusters {
			if cluster.Phase == phase {
				return cluster.ClusterName
			}
		}
	}
	return ""
}
