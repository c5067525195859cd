package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/kubeapi"
	"github.com/sluice-fleet/sluice/internal/manifest"
	"github.com/sluice-fleet/sluice/internal/names"
	"github.com/sluice-fleet/sluice/internal/snapshot"
)

type releaseOptions struct {
	runOptions
	input

	// These change the Placement only where they are set.
	selector                   selectorFlag
	strategy, defaultNamespace string
}

func (s *session) releaseCommand() *cobra.Command {
	o := releaseOptions{input: input{stdin: s.streams.In}}
	var recursive bool
	command := &cobra.Command{
		Use:   "release PLACEMENT {-f FILE|DIR|- | -k DIR}",
		Short: "Store manifests in a Placement, and make a run of them",
		Long: "Store manifests in a Placement, and make a run of them.\n\n" +
			"The manifests replace the Placement's, so what they leave out is pruned. The run\n" +
			"is not started unless you pass --start. A new Placement selects every cluster.\n" +
			"--selector, --strategy and --default-namespace stay for later releases.",
		Example: `  helm template shop ./chart | kubectl sluice release shop -f -
  kubectl sluice release shop -k overlays/prod --strategy canary-first -l tier=web

  # In a pipeline:
  run=$(kubectl sluice release shop -f manifests/ --start -o name)
  kubectl sluice status "$run" --watch`,
		Args:              arguments(1, 1),
		ValidArgsFunction: s.completeArguments(placementList),
		RunE: func(command *cobra.Command, args []string) error {
			if len(o.paths) == 0 && o.kustomize == "" {
				return usageError(command, errors.New("name the manifests with -f or -k"))
			}
			if command.Flags().Changed("recursive") {
				o.recursive = &recursive
			}
			return s.release(command.Context(), trimKind("placement", args[0]), o)
		},
	}
	flags := command.Flags()
	flags.StringSliceVarP(&o.paths, "filename", "f", nil, "A file or folder of manifests, or - for standard input")
	flags.StringVarP(&o.kustomize, "kustomize", "k", "", "A folder with a kustomization to build")
	flags.BoolVarP(&recursive, "recursive", "R", false, "Read the folders inside a folder too")
	flags.VarP(&o.selector, "selector", "l", "The SyncTargets to place on, by label; '' for all")
	flags.StringVar(&o.strategy, "strategy", "", "The UpdateStrategy for the Placement's runs")
	flags.StringVar(&o.defaultNamespace, "default-namespace", "", "The namespace, on the clusters, for objects that name none")
	s.bindRunFlags(command, &o.runOptions, false)
	completeFlag(command, "strategy", s.completeNames(strategyList))
	return command
}

func (s *session) release(ctx context.Context, name string, o releaseOptions) error {
	files, err := s.checkRelease(ctx, name, o)
	if err != nil {
		return err
	}
	placement, err := s.store(ctx, name, files, o)
	if err != nil {
		return err
	}
	history, err := s.runs.History(ctx, placement)
	if err != nil {
		return err
	}
	run, err := s.createRun(ctx, history, fleetv1.UpdateRunSpec{}, o.runOptions)
	if err != nil {
		return err
	}
	// The run has taken its snapshot by now, and no two releases have the same sources.
	now, err := s.placement(ctx, name)
	if err != nil {
		return err
	}
	if !equality.Semantic.DeepEqual(now.Spec.Sources, placement.Spec.Sources) {
		return errors.Join(fmt.Errorf("someone else changed Placement %s during this release, so its run is withdrawn; release again", name), s.hub.Delete(ctx, run))
	}
	return s.describeAndStart(ctx, run, o.start, false)
}

// checkRelease returns the files, once all is known to be right that can be known without a write.
func (s *session) checkRelease(ctx context.Context, name string, o releaseOptions) ([]manifest.File, error) {
	if err := checkName("Placement", name); err != nil {
		return nil, err
	}
	files, err := o.read(ctx)
	if err != nil {
		return nil, err
	}
	placement, err := s.placement(ctx, name)
	if err != nil && !kubeapi.IsObjectNotFound(err) {
		return nil, err
	}
	if !placement.DeletionTimestamp.IsZero() {
		return nil, fmt.Errorf("the Placement %s is being deleted; release again once it is gone", name)
	}
	bundle, err := manifest.Read(ctx, manifest.MaxLimits, files, cmp.Or(o.defaultNamespace, placement.Spec.DefaultNamespace, metav1.NamespaceDefault))
	if err != nil {
		return nil, err
	}
	if _, err := snapshot.Pack(ctx, manifest.MaxLimits, bundle); err != nil {
		return nil, err
	}
	if o.strategy != "" {
		if err := s.hub.Get(ctx, s.hub.Key(o.strategy), &fleetv1.UpdateStrategy{}); err != nil {
			return nil, err
		}
	}
	if err := s.runs.CheckTargets(ctx, s.hub.Namespace, o.skip); err != nil {
		return nil, err
	}
	history, err := s.runs.History(ctx, placement)
	if err := cmp.Or(err, history.CheckSafeToEdit()); err != nil {
		return nil, err
	}
	s.messages().Printf("Read %s from %s.", conditions.Count(len(bundle.Objects), "object"), conditions.Count(len(files), "file"))
	s.warnOfSecrets(bundle)
	return files, nil
}

func (s *session) warnOfSecrets(bundle manifest.Bundle) {
	var secrets []string
	for _, object := range bundle.Objects {
		if object.GroupVersionKind() == corev1.SchemeGroupVersion.WithKind("Secret") && (object.Object["data"] != nil || object.Object["stringData"] != nil) {
			secrets = append(secrets, object.GetName())
		}
	}
	if len(secrets) > 0 {
		s.warn("whoever can read ConfigMaps or snapshots in the hub's namespace %s can read the values of Secret %s", s.hub.Namespace, conditions.Names(secrets))
	}
}

func checkName(kind, name string) error {
	if len(name) > names.MaxLength || len(validation.IsDNS1123Subdomain(name)) > 0 {
		return fmt.Errorf("%q cannot name a %s; use at most %d lower-case letters, digits, dashes and dots", name, kind, names.MaxLength)
	}
	return nil
}

// store writes the ConfigMaps and then the Placement, so that the Placement is whole at all times.
func (s *session) store(ctx context.Context, name string, files []manifest.File, o releaseOptions) (*fleetv1.Placement, error) {
	sources, err := s.packSources(name, files)
	if err != nil {
		return nil, err
	}
	for _, source := range sources {
		if err := s.hub.Create(ctx, source); err != nil {
			s.deleteUnusedSources(ctx, sources)
			return nil, err
		}
	}
	var before, after *fleetv1.Placement
	lostRace := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	if err := retry.OnError(retry.DefaultRetry, lostRace, func() (err error) {
		before, after, err = s.writePlacement(ctx, name, sources, o)
		return err
	}); err != nil {
		s.deleteUnusedSources(ctx, sources)
		return nil, err
	}

	verb := "Updated"
	if before.UID == "" {
		verb = "Created"
	}
	s.messages().Printf("%s Placement %s: %s, strategy %s, default namespace %s.",
		verb, name, describeSelector(after.Spec.TargetSelector), cmp.Or(after.Spec.StrategyName, "none"), after.Spec.DefaultNamespace)
	if err := s.replaceSources(ctx, after, sources, before.Spec.Sources); err != nil {
		s.warn("the ConfigMaps of earlier releases are left: %v", s.hub.Explain(err))
	}
	return after, nil
}

func (s *session) writePlacement(ctx context.Context, name string, sources []*corev1.ConfigMap, o releaseOptions) (before, after *fleetv1.Placement, err error) {
	if before, err = s.placement(ctx, name); err != nil && !kubeapi.IsObjectNotFound(err) {
		return nil, nil, err
	}
	after = before.DeepCopy()
	after.Namespace, after.Name, after.Spec.Sources = s.hub.Namespace, name, nil
	for _, source := range sources {
		after.Spec.Sources = append(after.Spec.Sources, fleetv1.Source{ConfigMapRef: &fleetv1.ConfigMapReference{Name: source.Name}})
	}
	after.Spec.StrategyName = cmp.Or(o.strategy, after.Spec.StrategyName)
	after.Spec.DefaultNamespace = cmp.Or(o.defaultNamespace, after.Spec.DefaultNamespace)
	if o.selector.value != nil {
		after.Spec.TargetSelector = *o.selector.value
	}
	if before.UID == "" {
		return before, after, s.hub.Create(ctx, after)
	}
	// A patch keeps the fields that a newer hub has and this plugin does not know.
	return before, after, s.hub.Patch(ctx, after, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}
