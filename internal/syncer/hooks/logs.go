package hooks

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/sluice-fleet/sluice/internal/escape"
	"github.com/sluice-fleet/sluice/internal/syncer/inventory"
	"github.com/sluice-fleet/sluice/internal/syncer/monitor"
)

const (
	tailLines = 10
	// maxTailBytes leaves room in a condition's message for what comes before it.
	maxTailBytes = 600
	maxLogBytes  = 64 << 10
)

// logOf returns the end of the log of a failed hook's newest pod, to add to a message. It is empty if there is none.
func (r *Runner) logOf(ctx context.Context, record *inventory.Hook) string {
	for _, pod := range monitor.PodsOf(ctx, r.Member, record.Entry()) {
		options := failedContainerOf(&pod)
		if options == nil {
			continue
		}
		options.TailLines, options.LimitBytes = new(int64(tailLines)), new(int64(maxLogBytes))
		text, err := r.Member.Core.Pods(pod.Namespace).GetLogs(pod.Name, options).DoRaw(ctx)
		if err != nil {
			return fmt.Sprintf("; the log of pod %s cannot be read", pod.Name)
		}
		// Before it is cut, which could leave half of a value.
		secrets := r.Release.SecretValues()
		tail := strings.TrimSpace(secrets.Redact(string(text)))
		if tail == "" {
			break
		}
		tail = strings.ToValidUTF8(tail[max(0, len(tail)-maxTailBytes):], "")
		return fmt.Sprintf("; the log of pod %s ends: %s", pod.Name, escape.Line(strings.ReplaceAll(tail, "\n", " | ")))
	}
	return monitor.PodProblem(ctx, r.Member, record.Entry())
}

// failedContainerOf picks the log of a container that has failed or, if none has, of one that runs. It may be nil.
func failedContainerOf(pod *corev1.Pod) (options *corev1.PodLogOptions) {
	failed := func(state corev1.ContainerState) bool {
		return state.Terminated != nil && state.Terminated.ExitCode != 0
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		switch {
		case failed(container.State), failed(container.LastTerminationState):
			return &corev1.PodLogOptions{Container: container.Name, Previous: !failed(container.State)}
		case container.State.Running != nil && options == nil:
			options = &corev1.PodLogOptions{Container: container.Name}
		}
	}
	return options
}
