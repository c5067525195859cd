package cli

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/cli/kube"
	"github.com/sluice-fleet/sluice/internal/cli/view"
	"github.com/sluice-fleet/sluice/internal/kubeapi"
	"github.com/sluice-fleet/sluice/internal/runs"
)

// managedByPlugin labels the objects that the plugin makes. It deletes or replaces no others.
const managedByPlugin = "kubectl-sluice"

// session is one call of the plugin.
type session struct {
	flags   *genericclioptions.ConfigFlags
	streams genericiooptions.IOStreams
	format  format
	// out is standard output, and notes is standard error.
	out, notes view.Screen
	hub        *kube.Cluster
	runs       runs.Client
}

// bindConnectionFlags adds all of kubectl's. Like kubectl, help leaves the rare ones to `options`.
func (s *session) bindConnectionFlags(root *cobra.Command) {
	s.flags.AddFlags(root.PersistentFlags())
	root.PersistentFlags().VisitAll(func(flag *pflag.Flag) {
		flag.Hidden = flag.Name != "namespace" && flag.Name != "context" && flag.Name != "kubeconfig"
	})
	completeFlag(root, "context", s.completeContexts)
	completeFlag(root, "namespace", s.completeNames(namespaceList))
}

func optionsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "options",
		Short: "List the flags of kubectl that every command takes",
		Args:  arguments(0, 0),
		Run: func(command *cobra.Command, _ []string) {
			flags := command.Root().PersistentFlags()
			flags.VisitAll(func(flag *pflag.Flag) { flag.Hidden = false })
			command.Print(flags.FlagUsages())
		},
	}
}

func (s *session) connect() (err error) {
	s.hub, err = kube.Connect(s.flags, "the hub", s)
	s.runs = runs.Client{Hub: s.hub, ManagedBy: managedByPlugin}
	return err
}

// HandleWarningHeader passes on what an API server warns of.
func (s *session) HandleWarningHeader(_ int, _, text string) { s.warn("%s", text) }

func (s *session) warn(format string, args ...any) { s.notes.Printf("warning: "+format, args...) }

// messages is where a command says what it does: standard output, unless --output has that.
func (s *session) messages() view.Screen {
	if s.format != "" {
		return s.notes
	}
	return s.out
}

var needsNoQuotes = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// commands repeats the flags that chose the hub, so that a suggestion cannot act on another.
func (s *session) commands() (c view.Commands) {
	for _, flag := range [][2]string{
		{"-n", *s.flags.Namespace}, {"--context", *s.flags.Context}, {"--cluster", *s.flags.ClusterName},
		{"--server", *s.flags.APIServer}, {"--kubeconfig", *s.flags.KubeConfig},
	} {
		if name, value := flag[0], flag[1]; needsNoQuotes.MatchString(value) {
			c.Flags = append(c.Flags, name, value)
		} else if value != "" {
			c.Flags = append(c.Flags, name, "'"+strings.ReplaceAll(value, "'", `'\''`)+"'")
		}
	}
	return c
}

// trimKind takes a name also as `--output name` prints it.
func trimKind(kind, argument string) string {
	if prefix, name, found := strings.Cut(argument, "/"); found && strings.HasPrefix(prefix, kind) {
		return name
	}
	return argument
}

func (s *session) run(ctx context.Context, argument string) (*fleetv1.UpdateRun, error) {
	run, key := &fleetv1.UpdateRun{}, s.hub.Key(trimKind("updaterun", argument))
	err := s.hub.Get(ctx, key, run)
	if kubeapi.IsObjectNotFound(err) && s.hub.Get(ctx, key, &fleetv1.Placement{}) == nil {
		return nil, fmt.Errorf("%s is a Placement, not a run; list its runs with `%s`", key.Name, s.commands().For("history", key.Name))
	}
	return run, err
}

func (s *session) placement(ctx context.Context, name string) (*fleetv1.Placement, error) {
	placement := &fleetv1.Placement{ObjectMeta: metav1.ObjectMeta{Namespace: s.hub.Namespace, Name: name}}
	return placement, s.hub.Get(ctx, s.hub.Key(name), placement)
}

// namedPlacement is for a name that the user typed, and that must exist.
func (s *session) namedPlacement(ctx context.Context, argument string) (*fleetv1.Placement, error) {
	placement, err := s.placement(ctx, trimKind("placement", argument))
	if run := (&fleetv1.UpdateRun{}); kubeapi.IsObjectNotFound(err) && s.hub.Get(ctx, s.hub.Key(argument), run) == nil {
		return nil, fmt.Errorf("%s is a run, not a Placement; name its Placement, %s", run.Name, run.Spec.PlacementName)
	}
	return placement, err
}

// placements returns the chosen Placements, which must exist, or else all.
func (s *session) placements(ctx context.Context, chosen []string) ([]fleetv1.Placement, error) {
	list := &fleetv1.PlacementList{}
	if len(chosen) == 0 {
		err := s.hub.List(ctx, list, s.hub.In())
		return list.Items, err
	}
	for _, name := range chosen {
		placement, err := s.namedPlacement(ctx, name)
		if err != nil {
			return nil, err
		}
		list.Items = append(list.Items, *placement)
	}
	return list.Items, nil
}

func (s *session) unfinishedRun(ctx context.Context, argument string) (*fleetv1.UpdateRun, error) {
	run, err := s.run(ctx, argument)
	if err != nil {
		return nil, err
	}
	return run, runs.CheckUnfinished(run)
}

// metaFor is the metadata, without a name, of an object that the plugin makes for a Placement.
func (s *session) metaFor(placement string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.hub.Namespace, Labels: s.runs.Labels(placement)}
}
