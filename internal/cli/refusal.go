package cli

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/sluice-fleet/sluice/internal/cli/view"
	"github.com/sluice-fleet/sluice/internal/runs"
)

// withCure adds to a refusal the command that gets past it. Other errors pass through.
func withCure(err error, commands view.Commands) error {
	r, refused := errors.AsType[*runs.Refusal](err)
	if !refused {
		return err
	}
	cure := func(format string, words ...string) error {
		return fmt.Errorf("%w; %s", err, fmt.Sprintf(format, commands.For(words...)))
	}
	switch r.Cause {
	case runs.RunFinished:
		return cure("make a new one with `%s`", "retry", r.Run)
	case runs.WrongPhase:
		return cure("see `%s`", "status", r.Run)
	case runs.UnknownCluster:
		return cure("list the fleet with `%s`", "fleet")
	case runs.Downgrade:
		return cure("if you mean that, use `%s`", "rollback", r.Placement, "--to", strconv.Itoa(int(r.Snapshot)))
	case runs.RollbackRunning:
		return cure("use `%s`, or pass --to for another snapshot", "status", r.Run)
	case runs.RollbackFailed:
		return cure("use `%s`, or pass --to for another snapshot", "retry", r.Run)
	case runs.NoEarlierSnapshot:
		return cure("pick one from `%s`, and pass --to", "history", r.Placement)
	case runs.SnapshotGone:
		return cure("release its manifests again, or pick another from `%s`", "history", r.Placement)
	case runs.TooOldToTakeOver:
		return cure("see `%s`", "history", r.Placement)
	case runs.StartedAndPending:
		return cure("first use `%s`", "stop", r.Run)
	}
	return err
}
