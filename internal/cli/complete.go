package cli

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
)

// completionTimeout keeps a hub that is down from freezing the shell.
const completionTimeout = 3 * time.Second

var (
	applyList     = infrav1.GroupVersion.WithKind("WorkspaceTemplateApplyList")
	namespaceList = corev1.SchemeGroupVersion.WithKind("NamespaceList")
	placementList = fleetv1.GroupVersion.WithKind("PlacementList")
	runList       = fleetv1.GroupVersion.WithKind("UpdateRunList")
	strategyList  = fleetv1.GroupVersion.WithKind("UpdateStrategyList")
	targetList    = fleetv1.GroupVersion.WithKind("SyncTargetList")
)

func completeFlag(command *cobra.Command, flag string, complete cobra.CompletionFunc) {
	utilruntime.Must(command.RegisterFlagCompletionFunc(flag, complete))
}

// completeArguments offers names of one kind for the first argument, and of more for the others.
func (s *session) completeArguments(first schema.GroupVersionKind, more ...schema.GroupVersionKind) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		switch {
		case len(args) == 0:
			return s.completeNames(first)(command, nil, typed)
		case len(more) > 0:
			return s.completeNames(more[0])(command, nil, typed)
		}
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
}

func (s *session) completeNames(kind schema.GroupVersionKind) cobra.CompletionFunc {
	return func(command *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(command.Context(), completionTimeout)
		defer cancel()
		list := metadataList(kind)
		if s.connect() != nil || s.hub.List(ctx, list, s.hub.In()) != nil {
			return completions(nil, typed)
		}
		var names []string
		for _, item := range list.Items {
			names = append(names, item.Name)
		}
		return completions(names, typed)
	}
}

func (s *session) completeContexts(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	file, err := s.flags.ToRawKubeConfigLoader().RawConfig()
	if err != nil {
		return completions(nil, typed)
	}
	return completions(slices.Sorted(maps.Keys(file.Contexts)), typed)
}

func completions(names []string, typed string) ([]string, cobra.ShellCompDirective) {
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, typed) }), cobra.ShellCompDirectiveNoFileComp
}

func metadataList(kind schema.GroupVersionKind) *metav1.PartialObjectMetadataList {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(kind)
	return list
}
