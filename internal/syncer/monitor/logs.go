package monitor

import (
	"context"
	"io"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/sluice-fleet/sluice/internal/escape"
	"github.com/sluice-fleet/sluice/internal/redact"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
)

const (
	tailLines = 10
	// maxTailBytes leaves room in a condition's message for what comes before it.
	maxTailBytes = 600
	maxLogBytes  = 64 << 10
)

// LogTail returns the end of one of a pod's logs, on one line and without the secrets.
func LogTail(ctx context.Context, client *member.Client, pod *corev1.Pod, options corev1.PodLogOptions, secrets redact.Values) (string, error) {
	options.TailLines, options.LimitBytes = new(int64(tailLines)), new(int64(maxLogBytes))
	stream, err := client.Core.Pods(pod.Namespace).GetLogs(pod.Name, &options).Stream(ctx)
	if err != nil {
		return "", err
	}
	defer stream.Close()
	text, err := io.ReadAll(io.LimitReader(stream, maxLogBytes))
	// Before it is cut, which could leave half of a value.
	tail := strings.TrimSpace(secrets.Redact(string(text)))
	tail = strings.ToValidUTF8(tail[max(0, len(tail)-maxTailBytes):], "")
	return escape.Line(strings.ReplaceAll(tail, "\n", " | ")), err
}

// FailedContainerOf picks the log of a container that has failed or, if none has, of one that runs. It may be nil.
func FailedContainerOf(pod *corev1.Pod) (options *corev1.PodLogOptions) {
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
