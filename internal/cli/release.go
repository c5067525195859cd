package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/automation"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/kubeapi"
	"github.com/sluice-fleet/sluice/internal/manifest"
	"github.com/sluice-fleet/sluice/internal/names"
	"github.com/sluice-fleet/sluice/internal/snapshot"
)

type releaseOptions struct {
	runOptions
	input
	chart   chartInput
	version string

	// These change the Placement only where they are set.
	selector                   selectorFlag
	strategy, defaultNamespace string
}

func (s *session) releaseCommand() *cobra.Command {
	o := releaseOptions{input: input{stdin: s.streams.In}}
	var recursive bool
	command := &cobra.Command{
		Use:   "release PLACEMENT {--chart DIR|FILE | -f FILE|DIR|- | -k DIR}",
		Short: "Store a chart or manifests in a Placement, and make a run of them",
		Long: "Store a chart or manifests in a Placement, and make a run of them.\n\n" +
			"They replace what the Placement has, so what they leave out is pruned. The run\n" +
			"is not started unless you pass --start. A new Placement selects every cluster.\n" +
			"--selector, --strategy and --default-namespace stay for later releases.\n\n" +
			"Under the runPolicy Propose or Automatic, the manager makes the run. With\n" +
			"--once-with and --start, the new run takes over from one that is under way.",
		Example: `  kubectl sluice release shop --chart ./chart --values prod.yaml --set replicas=3
  kubectl sluice release shop -k overlays/prod --strategy canary-first -l tier=web

  # In a pipeline:
  run=$(kubectl sluice release shop -f manifests/ --start -o name)
  kubectl sluice status "$run" --watch`,
		Args:              arguments(1, 1),
		ValidArgsFunction: s.completeArguments(placementList),
		RunE: func(command *cobra.Command, args []string) error {
			if len(o.paths) == 0 && o.kustomize == "" && o.chart.path == "" {
				return usageError(command, errors.New("name the manifests with -f or -k, or a chart with --chart"))
			}
			if len(o.chart.valuesFiles)+len(o.chart.set) > 0 && o.chart.path == "" {
				return usageError(command, errors.New("--values and --set need --chart"))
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
	flags.StringVar(&o.chart.path, "chart", "", "A Helm chart, as a folder or a .tgz file")
	flags.StringSliceVar(&o.chart.valuesFiles, "values", nil, "A file of values for the chart; later ones win")
	flags.StringArrayVar(&o.chart.set, "set", nil, "Values for the chart, as KEY=VALUE; they win over --values")
	flags.StringVar(&o.version, "version", "", "What to call this release (default the chart's version)")
	flags.BoolVarP(&recursive, "recursive", "R", false, "Read the folders inside a folder too")
	flags.VarP(&o.selector, "selector", "l", "The SyncTargets to place on, by label; '' for all")
	flags.StringVar(&o.strategy, "strategy", "", "The UpdateStrategy for the Placement's runs")
	flags.StringVar(&o.defaultNamespace, "default-namespace", "", "The namespace, on the clusters, for objects that name none")
	s.bindRunFlags(command, &o.runOptions, false)
	completeFlag(command, "strategy", s.completeNames(strategyList))
	return command
}

func (s *session) release(ctx context.Context, name string, o releaseOptions) error {
	content, err := s.checkRelease(ctx, name, o)
	if err != nil {
		return err
	}
	placement, err := s.store(ctx, name, content, o)
	if err != nil {
		return err
	}
	if automation.MakesRuns(&placement.Spec) {
		decided, err := s.awaitAutomation(ctx, placement, o.timeout)
		if err != nil {
			return err
		} else if !o.isUrgent() {
			return s.useManagersRun(ctx, placement, decided, o.runOptions)
		}
	}
	history, err := s.runs.History(ctx, placement)
	if err != nil {
		return err
	}
	run, err := s.createRun(ctx, history, &fleetv1.UpdateRun{}, o.runOptions)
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
	return s.describeAndStart(ctx, run, o.start, o.isUrgent())
}

// checkRelease returns the content, once all is known to be right that can be known without a write.
func (s *session) checkRelease(ctx context.Context, name string, o releaseOptions) (content releaseContent, err error) {
	if err := checkName("Placement", name); err != nil {
		return content, err
	}
	if content.files, err = o.read(ctx); err != nil {
		return content, err
	}
	var charts []manifest.Chart
	if o.chart.path != "" {
		if content.chart, err = o.chart.read(ctx, o.stdin); err != nil {
			return content, err
		}
		charts = append(charts, *content.chart)
	}
	placement, err := s.placement(ctx, name)
	if err != nil && !kubeapi.IsObjectNotFound(err) {
		return content, err
	}
	bundle, err := manifest.Read(ctx, manifest.MaxLimits, content.files, cmp.Or(o.defaultNamespace, placement.Spec.DefaultNamespace, metav1.NamespaceDefault), charts...)
	if err != nil {
		return content, err
	}
	if _, err := snapshot.Pack(ctx, manifest.MaxLimits, bundle); err != nil {
		return content, err
	}
	if err := s.checkHub(ctx, placement, o); err != nil {
		return content, err
	}
	if content.chart != nil {
		s.messages().Printf("Read chart %s %s.", content.chart.Name, content.chart.Version)
	}
	if len(content.files) > 0 {
		s.messages().Printf("Read %s from %s.", conditions.Count(len(bundle.Objects), "object"), conditions.Count(len(content.files), "file"))
	}
	if bundle.NeedsEncryption() {
		if content.inSecrets, err = s.mayCreateSecrets(ctx); err == nil && !content.inSecrets {
			s.warnOfSecrets(bundle)
		}
	}
	return content, err
}

// checkHub refuses a release that the Placement, its runs or the flags' objects stand in the way of.
func (s *session) checkHub(ctx context.Context, placement *fleetv1.Placement, o releaseOptions) error {
	if !placement.DeletionTimestamp.IsZero() {
		return fmt.Errorf("the Placement %s is being deleted; release again once it is gone", placement.Name)
	}
	if o.strategy != "" {
		if err := s.hub.Get(ctx, s.hub.Key(o.strategy), &fleetv1.UpdateStrategy{}); err != nil {
			return err
		}
	}
	if err := cmp.Or(checkAutomatic(placement, o.runOptions), s.checkRunOptions(ctx, placement.Name, o.runOptions)); err != nil {
		return err
	}
	history, err := s.runs.History(ctx, placement)
	return cmp.Or(err, history.CheckSafeToEdit())
}

func (s *session) warnOfSecrets(bundle manifest.Bundle) {
	var secrets []string
	for _, object := range bundle.Objects {
		if manifest.IsSecretWithData(object) {
			secrets = append(secrets, object.GetName())
		}
	}
	if len(secrets) > 0 {
		s.warn("whoever can read ConfigMaps in the hub's namespace %s can read the values of Secret %s", s.hub.Namespace, conditions.Names(secrets))
	}
	if len(bundle.Charts) > 0 && len(bundle.Charts[0].Values) > 0 {
		s.warn("whoever can read ConfigMaps in the hub's namespace %s can read the chart's values", s.hub.Namespace)
	}
}

func checkName(kind, name string) error {
	if len(name) > names.MaxLength || len(validation.IsDNS1123Subdomain(name)) > 0 {
		return fmt.Errorf("%q cannot name a %s; use at most %d lower-case letters, digits, dashes and dots", name, kind, names.MaxLength)
	}
	return nil
}

// store writes the sources and then the Placement, so that the Placement is whole at all times.
func (s *session) store(ctx context.Context, name string, content releaseContent, o releaseOptions) (*fleetv1.Placement, error) {
	stored, err := s.pack(name, content)
	if err != nil {
		return nil, err
	}
	for _, object := range stored.objects {
		if err := s.hub.Create(ctx, object); err != nil {
			s.deleteUnusedSources(ctx, stored.objects)
			return nil, err
		}
	}
	var before, after *fleetv1.Placement
	lostRace := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	if err := retry.OnError(retry.DefaultRetry, lostRace, func() (err error) {
		before, after, err = s.writePlacement(ctx, name, stored.sources, o)
		return err
	}); err != nil {
		s.deleteUnusedSources(ctx, stored.objects)
		return nil, err
	}

	verb := "Updated"
	if before.UID == "" {
		verb = "Created"
	}
	s.messages().Printf("%s Placement %s: %s, strategy %s, default namespace %s.",
		verb, name, describeSelector(after.Spec.TargetSelector), cmp.Or(after.Spec.StrategyName, "none"), after.Spec.DefaultNamespace)
	if err := s.replaceSources(ctx, after, stored.objects, before.Spec.Sources); err != nil {
		s.warn("the sources of earlier releases are left: %v", s.hub.Explain(err))
	}
	return after, nil
}

func (s *session) writePlacement(ctx context.Context, name string, sources []fleetv1.Source, o releaseOptions) (before, after *fleetv1.Placement, err error) {
	if before, err = s.placement(ctx, name); err != nil && !kubeapi.IsObjectNotFound(err) {
		return nil, nil, err
	}
	after = before.DeepCopy()
	after.Namespace, after.Name, after.Spec.Sources, after.Spec.Version = s.hub.Namespace, name, slices.Clone(sources), o.version
	// Another release name would rename every object.
	if i := slices.IndexFunc(before.Spec.Sources, func(old fleetv1.Source) bool { return old.Helm != nil && old.Helm.ReleaseName != "" }); i >= 0 && o.chart.path != "" {
		options := ptr.Deref(sources[0].Helm, fleetv1.HelmOptions{})
		options.ReleaseName = before.Spec.Sources[i].Helm.ReleaseName
		after.Spec.Sources[0].Helm = &options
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
