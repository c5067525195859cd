// Package cli is `kubectl sluice`. It acts only through Sluice's API, so all that it does can
// also be done with kubectl.
package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/sluice-fleet/sluice/internal/cli/view"
	"github.com/sluice-fleet/sluice/internal/version"
)

const (
	exitFailure = 1
	// `diff` exits as `kubectl diff` does.
	exitDifferent, exitDiffFailure = 1, 2
	exitInterrupted                = 130
)

// Run runs the command line in args, whose first word is the program, and returns the exit code.
func Run(ctx context.Context, args []string, streams genericiooptions.IOStreams) int {
	// The libraries would log what the one line of an error already says.
	klog.SetLogger(logr.Discard())
	log.SetLogger(logr.Discard())

	s := &session{flags: genericclioptions.NewConfigFlags(true), streams: streams, out: view.NewScreen(streams.Out), notes: view.NewScreen(streams.ErrOut)}
	root := s.rootCommand()
	root.SetArgs(args[1:])
	if strings.HasPrefix(filepath.Base(args[0]), "kubectl_complete-") {
		root.SetArgs(append([]string{cobra.ShellCompRequestCmd}, args[1:]...))
	}

	command, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errDifferent):
		return exitDifferent
	case ctx.Err() != nil:
		return exitInterrupted
	case s.hub != nil:
		err = s.hub.Explain(withCure(err, s.commands()))
	}
	s.notes.Printf("error: %s", strings.Join(strings.Fields(err.Error()), " "))
	if command.Name() == "diff" {
		return exitDiffFailure
	}
	return exitFailure
}

func (s *session) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "kubectl-sluice",
		Short: "Roll manifests across a fleet of clusters, and watch it happen",
		Long: "Roll manifests across a fleet of clusters, and watch it happen.\n\n" +
			"Commands talk to the hub, in the namespace that holds the fleet's SyncTargets.\n" +
			"Choose them as for kubectl, with --context and --namespace.",
		Example: `  kubectl sluice register edge-1 --from-context edge-1 --labels env=canary
  kubectl sluice release shop --chart ./chart
  kubectl sluice diff shop-1
  kubectl sluice start shop-1
  kubectl sluice status shop-1 --watch`,
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl sluice"},
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(s.streams.In)
	root.SetOut(s.streams.Out)
	root.SetErr(s.streams.ErrOut)
	root.SetFlagErrorFunc(usageError)
	s.bindConnectionFlags(root)

	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Set up:", []*cobra.Command{s.registerCommand()}},
		{"Make a run:", []*cobra.Command{s.releaseCommand(), s.retryCommand(), s.rollbackCommand()}},
		{"Steer a run:", []*cobra.Command{s.startCommand(), s.stopCommand(), s.approveCommand(), s.rejectCommand(), s.skipCommand()}},
		{"In an incident:", []*cobra.Command{s.suspendCommand(), s.resumeCommand()}},
		{"Look:", []*cobra.Command{s.diffCommand(), s.statusCommand(), s.historyCommand(), s.fleetCommand(), s.uiCommand()}},
		{"Provision:", []*cobra.Command{s.planCommand(), s.approvePlanCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, command := range group.commands {
			command.GroupID = group.title
			command.PreRunE = s.prepare
			s.bindOutputFlag(command)
			root.AddCommand(command)
		}
	}
	root.AddCommand(optionsCommand(), s.versionCommand())
	return root
}

func (s *session) prepare(command *cobra.Command, _ []string) error {
	if err := checkTimeout(command.Flags()); err != nil {
		return usageError(command, err)
	}
	return s.connect()
}

// checkTimeout keeps a script that means to wait from going on at once.
func checkTimeout(flags *pflag.FlagSet) error {
	if !flags.Changed("timeout") {
		return nil
	}
	if timeout, _ := flags.GetDuration("timeout"); timeout < 0 {
		return errors.New("--timeout cannot be negative")
	}
	for _, name := range []string{"wait", "watch"} {
		if flags.Lookup(name) != nil && !flags.Changed(name) {
			return fmt.Errorf("--timeout needs --%s", name)
		}
	}
	return nil
}

func (s *session) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the plugin's version",
		Args:  arguments(0, 0),
		Run:   func(*cobra.Command, []string) { s.out.Printf("%s", version.String()) },
	}
}

func usageError(command *cobra.Command, err error) error {
	return fmt.Errorf("%w; see `%s --help`", err, command.CommandPath())
}

// arguments accepts from least to most arguments, and otherwise repeats the command's usage.
func arguments(least, most int) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return usageError(command, fmt.Errorf("expected `%s`", command.Use))
		}
		return nil
	}
}
