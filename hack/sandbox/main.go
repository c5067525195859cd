// Command sandbox is what `make sandbox` runs.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"

	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/test/controlplane"
	"github.com/sluice-fleet/sluice/test/sandbox"
	"github.com/sluice-fleet/sluice/test/servers"
	"github.com/sluice-fleet/sluice/test/standin"
	"github.com/sluice-fleet/sluice/test/subprocess"
)

// settings are the flags.
type settings struct {
	sandbox.Options

	unregistered    int
	git, prometheus bool
}

func main() {
	var options settings
	flag.IntVar(&options.unregistered, "unregistered", 0, "How many of the members to leave unregistered.")
	flag.BoolVar(&options.git, "git", false, "Serve a Git repository to the command, at $SANDBOX_GIT_URL. Push to $SANDBOX_GIT_DIR.")
	flag.BoolVar(&options.prometheus, "prometheus", false, "Run Prometheus, at $SANDBOX_PROMETHEUS_URL, with made-up requests to the members' Deployments.")
	flag.BoolVar(&options.ClusterAPI, "cluster-api", false, "Run Cluster API's manager for the hub.")
	flag.BoolVar(&options.Pull, "pull", false, "Register the members in Pull mode.")
	flag.IntVar(&options.Members, "members", 3, "How many member clusters to start.")
	flag.DurationVar(&options.ReadyAfter, "ready-after", time.Second, "How long a workload without an annotation takes to become available.")
	flag.Func("crds", "A folder of further CRDs for the hub.", func(dir string) error {
		options.CRDs = append(options.CRDs, dir)
		return nil
	})
	command := flag.String("run", "", "A shell command to run once every target is Ready. Without one, stay up until Ctrl-C.")
	flag.Parse()

	if err := run(options, *command); err != nil {
		say("%v", err)
		os.Exit(1)
	}
}

func run(options settings, command string) (err error) {
	if options.Members < max(1, options.unregistered) {
		return errors.New("MEMBERS must be at least 1")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	if options.Dir, err = workDir(); err != nil {
		return err
	}
	defer func() { err = cleanUp(options.Dir, err, ctx.Err() != nil) }()

	if _, err := controlplane.Program("kube-controller-manager"); err == nil {
		options.ControllerManager = true
	} else {
		say("there is no kube-controller-manager: owned objects will outlive their owners, and deleted namespaces will stay Terminating")
	}
	if _, err := controlplane.Tofu(); err != nil {
		say("there is no tofu, so every WorkspaceTemplateApply will fail; `make opentofu` builds it")
	}
	say("starting a hub and %s: real API servers, and a stand-in for the kubelet", conditions.Count(options.Members, "member"))
	s, err := sandbox.Start(ctx, options.Options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Stop()) }()
	if err := s.RegisterFirst(ctx, "default", options.Members-options.unregistered); err != nil {
		return err
	}

	kubectl, err := controlplane.Program("kubectl")
	if err != nil {
		return err
	}
	path := filepath.Join(controlplane.Root(), "bin") + ":" + filepath.Dir(kubectl)
	env := []string{"KUBECONFIG=" + s.Kubeconfig, "PATH=" + path + ":" + os.Getenv("PATH"), "KUBECACHEDIR=" + filepath.Join(options.Dir, "cache")}
	if options.git {
		dir := filepath.Join(options.Dir, "git")
		server, err := serveGit(ctx, dir)
		if err != nil {
			return err
		}
		defer server.Close()
		env = append(env, "SANDBOX_GIT_URL="+server.URL, "SANDBOX_GIT_DIR="+dir)
	}
	exports := fmt.Sprintf(`KUBECONFIG=%q PATH="%s:$PATH"`, s.Kubeconfig, path)
	if options.prometheus {
		server, err := servers.NewPrometheus(ctx, filepath.Join(options.Dir, "prometheus"), standin.NewTraffic(s.Members))
		if err != nil {
			return err
		}
		defer server.Close()
		env, exports = append(env, "SANDBOX_PROMETHEUS_URL="+server.URL), exports+" SANDBOX_PROMETHEUS_URL="+server.URL
	}
	if command != "" {
		return execute(ctx, options.Dir, command, env...)
	}
	fmt.Printf(`
Every target is Ready. In another terminal:

  export %s
  kubectl get sluice
  kubectl --context member-1 get namespaces

Logs:    %s
Metrics: http://%s/metrics

Ctrl-C ends the sandbox.
`, exports, filepath.Join(options.Dir, "logs"), s.Pods.Address(sandbox.Manager, sandbox.ManagerMetricsPort))
	<-ctx.Done()
	return nil
}

func serveGit(ctx context.Context, dir string) (*servers.HTTP, error) {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	git, err := servers.NewGit(ctx, dir)
	if err == nil {
		_, err = git.Run(ctx, "config", "receive.denyCurrentBranch", "ignore")
	}
	if err != nil {
		return nil, err
	}
	return git.Serve(false)
}

// workDir makes the sandbox's folder, and sends this process's own logs there.
func workDir() (string, error) {
	dir, err := os.MkdirTemp("", "sluice-sandbox-")
	if err != nil {
		return "", err
	}
	if err := os.Mkdir(filepath.Join(dir, "logs"), 0o700); err != nil {
		return "", err
	}
	log, err := os.Create(filepath.Join(dir, "logs", "stand-in.log"))
	if err != nil {
		return "", err
	}
	logger := zap.New(zap.WriteTo(log))
	ctrl.SetLogger(logger)
	klog.SetLogger(logger)
	return dir, nil
}

// cleanUp removes the sandbox's folder, but leaves the logs of a failure.
func cleanUp(dir string, failure error, interrupted bool) error {
	if failure == nil || interrupted {
		return errors.Join(failure, os.RemoveAll(dir))
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Name() != "logs" {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return errors.Join(fmt.Errorf("%w (logs are in %s)", failure, filepath.Join(dir, "logs")), err)
}

func execute(ctx context.Context, dir, command string, env ...string) error {
	supervisor, err := subprocess.NewSupervisor(dir)
	if err != nil {
		return err
	}
	defer supervisor.Close()
	cmd := supervisor.Command(ctx, "/bin/sh", "-c", command)
	cmd.Env = append(os.Environ(), env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	defer foregroundCommand(cmd)()
	if err = cmd.Start(); err == nil {
		err = supervisor.Wait(cmd)
	}
	if err != nil {
		return fmt.Errorf("the command failed: %w", err)
	}
	return nil
}

// foregroundCommand lets the command, which has its own process group, read from the terminal.
func foregroundCommand(cmd *exec.Cmd) (restore func()) {
	const stdin = 0
	own := syscall.Getpgrp()
	if foreground, err := unix.IoctlGetInt(stdin, unix.TIOCGPGRP); err != nil || foreground != own {
		return func() {}
	}
	cmd.SysProcAttr.Foreground, cmd.SysProcAttr.Ctty = true, stdin
	return func() {
		signal.Ignore(syscall.SIGTTOU)                          // Asking from the background would otherwise suspend us.
		_ = unix.IoctlSetPointerInt(stdin, unix.TIOCSPGRP, own) // The shell does it too, when make ends.
	}
}

func say(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "sandbox: "+format+"\n", args...)
}
