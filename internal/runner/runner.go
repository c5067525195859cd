// Package runner is `manager runner`: it carries out one run of OpenTofu, as a state Secret asks,
// and reports there. It needs no right but to get and update that Secret.
package runner

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"slices"
	"time"

	tfjson "github.com/hashicorp/terraform-json"
	corev1 "k8s.io/api/core/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/redact"
	"github.com/sluice-fleet/sluice/internal/runner/state"
)

// Options are the runner's flags. The manager sets them.
type Options struct {
	Namespace, Secret, Job, Pod, Dir string
	SecretVarFiles, HomeFiles        []string
}

// BindFlags registers the options with flags.
func (o *Options) BindFlags(flags *flag.FlagSet) {
	flags.StringVar(&o.Namespace, "namespace", "", "The namespace of the state Secret.")
	flags.StringVar(&o.Secret, "state-secret", "", "The Secret that asks for the run, and keeps the state.")
	flags.StringVar(&o.Job, "job", "", "The Job that the run must be meant for.")
	flags.StringVar(&o.Pod, "identity", "", "A name that no other runner has.")
	flags.StringVar(&o.Dir, "work-dir", "", "An empty folder to work in.")
	flags.Func("secret-var-file", "A mounted file of variables; once for each that comes from a Secret, in order.", func(path string) error {
		o.SecretVarFiles = append(o.SecretVarFiles, path)
		return nil
	})
	flags.Func("home-file", "A mounted file; once for each of runner.files, in order.", func(path string) error {
		o.HomeFiles = append(o.HomeFiles, path)
		return nil
	})
}

// Run carries out the run. The end of ctx interrupts OpenTofu, which then saves what it has.
func Run(ctx context.Context, hub *rest.Config, o Options) error {
	if o.Namespace == "" || o.Secret == "" || o.Job == "" || o.Pod == "" || o.Dir == "" {
		return errors.New("--namespace, --state-secret, --job, --identity and --work-dir are required")
	}
	core, err := corev1client.NewForConfig(hub)
	if err != nil {
		return err
	}
	r := &runner{options: o, store: &store{secrets: core.Secrets(o.Namespace), name: o.Secret, job: o.Job, pod: o.Pod}}
	if err := r.claim(ctx); err != nil {
		return fmt.Errorf("claiming the run: %w", err)
	}

	working := ctx
	if timeout := r.run.Config.Runner.Timeout; timeout != nil {
		var cancel context.CancelFunc
		working, cancel = context.WithTimeoutCause(ctx, timeout.Duration, fmt.Errorf("OpenTofu was interrupted after runner.timeout, %s", timeout.Duration))
		defer cancel()
	}
	began := time.Now()
	result, err := r.work(working)
	if err != nil {
		if ctx.Err() != nil {
			err = errors.New("the pod was told to stop before OpenTofu had finished")
		} else if working.Err() != nil {
			err = context.Cause(working)
		}
		result.Error = conditions.Truncate(r.secrets.Redact(err.Error()), conditions.MaxMessageBytes)
	}
	result.Changed, result.Took = r.journal.begun(), time.Since(began)
	if err := r.report(context.WithoutCancel(ctx), result); err != nil {
		return fmt.Errorf("reporting the result: %w", err)
	}
	if result.Error != "" {
		return errors.New(result.Error)
	}
	return nil
}

type runner struct {
	options Options
	store   *store
	// OpenTofu hides only what a module marks as sensitive.
	secrets redact.Values
	journal journal

	// These are from the state Secret as it was claimed.
	run       state.Run
	before    state.Tofu
	stateText []byte
	size      int
	foundWith string
	last      *state.Outcome

	// kubeconfig is that output of a plan that is held, if it is known.
	kubeconfig string
}

func (r *runner) claim(ctx context.Context) error {
	return r.store.update(ctx, func(secret *corev1.Secret, record *state.Record) (err error) {
		r.run, r.size, r.foundWith, r.last = *record.Run, state.Size(secret), record.FoundWith, record.Last
		if r.before, err = state.ReadTofu(secret); err != nil {
			return err
		}
		r.stateText, err = state.ReadTofuText(secret)
		return err
	})
}

// work plans, and then either applies the plan or returns it for approval.
func (r *runner) work(ctx context.Context) (none state.Result, _ error) {
	backend, err := serveBackend(ctx, r.store, r.stateText)
	if err != nil {
		return none, err
	}
	defer backend.close()
	tofu, err := r.prepare(ctx, backend.address)
	if err != nil {
		return none, err
	}
	plan, lost, err := r.plan(ctx, tofu)
	if err != nil || plan == nil {
		return none, err
	}
	summary, err := summarize(plan, lost, r.run.Request, r.before.Revision)
	if err != nil {
		return none, err
	}
	if !r.run.Allows(summary) {
		return r.hold(ctx, tofu, plan, summary)
	}
	if err := checkRoom(plan, r.size); err != nil {
		return none, err
	}
	r.journal.expect(plan, r.before)
	return none, r.apply(ctx, tofu, backend)
}

// plan returns nil if there is nothing to do. With the keys of another account, OpenTofu takes every
// resource for deleted: a destroy would succeed, and an apply build them again. So those that
// went when the credentials changed are returned as lost.
func (r *runner) plan(ctx context.Context, tofu *tofu) (plan *tfjson.Plan, lost []string, err error) {
	changes, err := tofu.plan(ctx, r.run.Request)
	credentialsChanged := r.foundWith != r.run.Credentials && len(r.before.IDs) > 0
	if err != nil || !changes && !credentialsChanged {
		return nil, nil, err
	}
	if plan, err = tofu.readPlan(ctx); err == nil && credentialsChanged {
		if lost = notFound(plan, r.before); r.run.WithoutRefresh {
			lost = slices.Sorted(maps.Keys(r.before.IDs)) // None was looked for.
		}
	}
	if err != nil || !changes && len(lost) == 0 {
		return nil, nil, err
	}
	return plan, lost, nil
}

func (r *runner) apply(ctx context.Context, tofu *tofu, backend *backend) error {
	// These must be stored before anything is touched, since this process may be killed at any time.
	if err := r.store.update(ctx, func(_ *corev1.Secret, record *state.Record) error {
		record.Built, record.FoundWith, record.Run.Journal = &r.run.Config, r.run.Credentials, r.journal.entries()
		return nil
	}); err != nil {
		r.journal.dropResolved(true)
		return err
	}

	applying, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	stopKeeping := r.journal.storeOnChange(applying, r.store, abort)
	orderly, err := tofu.apply(applying, r.journal.note)
	stopKeeping()
	if err != nil && applying.Err() != nil {
		err = context.Cause(applying)
	}
	if saveErr := backend.flush(context.WithoutCancel(ctx)); saveErr != nil {
		orderly, err = false, fmt.Errorf("resources were changed, and the state could not be saved: %w", saveErr)
	}
	r.journal.dropResolved(orderly)
	return err
}

func (r *runner) report(ctx context.Context, result state.Result) error {
	return r.store.update(ctx, func(_ *corev1.Secret, record *state.Record) error {
		record.Run.Result, record.Run.Journal, record.Run.Config.Commits = &result, r.journal.entries(), r.run.Config.Commits
		record.Kubeconfig = cmp.Or(r.kubeconfig, record.Kubeconfig)
		return nil
	})
}
