package view

import (
	"slices"
	"strings"

	"github.com/sluice-fleet/sluice/internal/runview"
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
	c, run, placement := s.Commands, s.Run.Name, s.Run.Spec.PlacementName
	switch situation, cluster := s.Situation(); situation {
	case runview.NothingToDo:
	case runview.NotStarted:
		return []Line{c.Next("diff", run), c.Then("start", run)}
	case runview.InProgress:
		if s.Watching {
			return []Line{c.suggest("To stop", "stop", run)}
		}
		return []Line{c.Next("status", run, "--watch")}
	case runview.NeedsApproval:
		return []Line{c.Next("approve", run), c.Or("reject", run)}
	case runview.WaitsForLock:
		return []Line{c.suggest("To go first", "start", run, "--take-over")}
	case runview.WaitsForCluster:
		return []Line{c.suggest("To go on without it", "skip", run, cluster)}
	case runview.WaitsForWindow:
		return []Line{c.suggest("In an emergency", "start", run, "--ignore-windows")}
	case runview.Suspended:
		if cluster != "" {
			return []Line{c.Next("resume", "--target", cluster), c.Or("skip", run, cluster)}
		}
		return []Line{c.Next("resume", placement)}
	case runview.Stopping:
		return []Line{c.Next("stop", run, "--wait")}
	case runview.Stopped:
		return []Line{c.Next("start", run)}
	case runview.StoppedWithFailure:
		return []Line{c.Next("retry", run), c.Or("skip", run, cluster), c.Then("start", run)}
	case runview.Succeeded:
		return []Line{c.Next("fleet")}
	case runview.Aborted:
		return []Line{c.Next("history", placement)}
	case runview.Failed:
		return []Line{c.Next("rollback", placement), c.Or("retry", run)}
	case runview.FailedNoRollback:
		return []Line{Text("Release a fix if the manifests are at fault."), c.suggest("If not", "retry", run)}
	}
	return nil
}
