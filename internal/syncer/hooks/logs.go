package hooks

import (
	"context"
	"fmt"

	"github.com/sluice-fleet/sluice/internal/syncer/inventory"
	"github.com/sluice-fleet/sluice/internal/syncer/monitor"
)

// logOf returns the end of the log of a failed hook's newest pod, to add to a message. It is empty if there is none.
func (r *Runner) logOf(ctx context.Context, record *inventory.Hook) string {
	for _, pod := range monitor.PodsOf(ctx, r.Member, record.Entry()) {
		options := monitor.FailedContainerOf(&pod)
		if options == nil {
			continue
		}
		tail, err := monitor.LogTail(ctx, r.Member, &pod, *options, r.Release.SecretValues())
		if err != nil {
			return fmt.Sprintf("; the log of pod %s cannot be read", pod.Name)
		}
		if tail == "" {
			break
		}
		return fmt.Sprintf("; the log of pod %s ends: %s", pod.Name, tail)
	}
	return monitor.PodProblem(ctx, r.Member, record.Entry())
}
