// Command manager runs Sluice's controllers. Its pods run it as `manager syncer` and `manager runner`,
// and it runs itself as `manager child`.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"runtime"

	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/sluice-fleet/sluice/internal/child"
	"github.com/sluice-fleet/sluice/internal/helm"
	"github.com/sluice-fleet/sluice/internal/manager"
	"github.com/sluice-fleet/sluice/internal/runner"
	"github.com/sluice-fleet/sluice/internal/source/remote"
	"github.com/sluice-fleet/sluice/internal/source/tree"
	"github.com/sluice-fleet/sluice/internal/syncer"
	"github.com/sluice-fleet/sluice/internal/version"
)

func main() {
	runtime.MemProfileRate = 0 // Nothing reads the profile, and its records take memory.
	if err := run(ctrl.SetupSignalHandler(), os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	if len(args) > 0 && args[0] == child.Command {
		return child.Serve(ctx, remote.ListTask, remote.DownloadTask, tree.BuildTask, helm.CheckTask, helm.RenderTask)
	}
	program, err := os.Executable()
	if err != nil {
		return err
	}
	if len(args) > 0 && args[0] == "syncer" {
		options := syncer.Options{Program: program}
		hub, err := parse("manager syncer", args[1:], options.BindFlags)
		if err != nil {
			return err
		}
		return syncer.Run(ctx, hub, options)
	}
	if len(args) > 0 && args[0] == "runner" {
		var options runner.Options
		hub, err := parse("manager runner", args[1:], options.BindFlags)
		if err != nil {
			return err
		}
		return runner.Run(ctx, hub, options)
	}
	var options manager.Options
	hub, err := parse("manager", args, options.BindFlags)
	if err != nil {
		return err
	}
	return manager.Run(ctx, hub, options, manager.Dependencies{Registry: metrics.Registry, Clock: clock.RealClock{}, Program: program})
}

// parse reads a command's flags, sets up logging, and returns how to reach the hub.
func parse(command string, args []string, bindFlags func(*flag.FlagSet)) (*rest.Config, error) {
	flags := flag.NewFlagSet(command, flag.ExitOnError)
	bindFlags(flags)
	config.RegisterFlags(flags)
	var logging zap.Options
	logging.BindFlags(flags)
	printVersion := flags.Bool("version", false, "Print the version, and exit.")
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	if *printVersion {
		fmt.Println("sluice", version.String())
		os.Exit(0) // As the flag package does for -h.
	}
	if flags.NArg() > 0 {
		return nil, fmt.Errorf("unexpected argument %q; the subcommands are syncer and runner, and come first", flags.Arg(0))
	}
	logger := zap.New(zap.UseFlagOptions(&logging))
	ctrl.SetLogger(logger)
	klog.SetLogger(logger)
	return config.GetConfig()
}
