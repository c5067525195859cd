// Package state is the format of an apply's state Secret: OpenTofu's state, and beside it the
// record through which the manager and the runner talk.
//
// The manager writes a Run and starts its Job. The Job's pod claims the Run, and from then on is
// the only writer until the manager ends it. Every write is locked on the Secret's version,
// so a pod whose Run was withdrawn can change nothing.
package state

import (
	"maps"
	"slices"
	"time"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
)

// GracePeriod is how long an interrupted OpenTofu has to save its state.
const GracePeriod = 5 * time.Minute

// KubeconfigOutput is the output that has a control plane's credentials.
const KubeconfigOutput = "kubeconfig"

// Record is all that Sluice remembers about a workspace. It outlives the apply's status.
type Record struct {
	Version int `json:"version"`
	// Run is under way, and Last is the one before.
	Run  *Run     `json:"run,omitempty"`
	Last *Outcome `json:"last,omitempty"`
	// Built is the configuration that the resources came from, and that destroys them.
	Built *Config `json:"built,omitempty"`
	// FoundWith is the Request.Credentials with which the resources were last seen.
	FoundWith string `json:"foundWith,omitempty"`
	// AppliedAt is when a plan was last carried out in full.
	AppliedAt time.Time `json:"appliedAt,omitzero"`
	// HasState tells state that was removed from none yet.
	HasState bool `json:"hasState,omitempty"`
	// Imported is true for state that a person put here.
	Imported bool `json:"imported,omitempty"`
	// Kubeconfig is the KubeconfigOutput of the last plan that was held, unless a run has succeeded since.
	// The state's may have expired while that plan waits.
	Kubeconfig string `json:"kubeconfig,omitempty"`
}

// Config is a template with its variables filled in. It has the content of ConfigMaps, and only
// the names of Secrets.
type Config struct {
	Source      infrav1.ModuleSource `json:"source"`
	Module      string               `json:"module"`
	Entrypoint  string               `json:"entrypoint,omitempty"`
	Vars        []infrav1.Var        `json:"vars,omitempty"`
	VarFiles    []VarFile            `json:"varFiles,omitempty"`
	Env         map[string]string    `json:"env,omitempty"`
	SecretEnv   map[string]SecretKey `json:"secretEnv,omitempty"`
	Credentials string               `json:"credentials,omitempty"`
	Region      string               `json:"region,omitempty"`
	Runner      infrav1.RunnerSpec   `json:"runner,omitzero"`
	// Commits are those that the Git modules were at. The runner fills them in.
	Commits []Commit `json:"commits,omitempty"`
}

// Commit is what a ref of a repository stood for. Ref is empty for a commit that was asked for by its id,
// and is HEAD for the default branch.
type Commit struct {
	URL string `json:"url"`
	Ref string `json:"ref,omitempty"`
	ID  string `json:"id"`
}

// Secrets returns the Secrets that a run needs, each with the keys that it must have.
func (c *Config) Secrets() map[string][]string {
	secrets := map[string][]string{}
	if c.Credentials != "" {
		secrets[c.Credentials] = nil
	}
	for _, file := range c.VarFiles {
		if file.Secret != nil {
			secrets[file.Secret.Name] = append(secrets[file.Secret.Name], file.Secret.Key)
		}
	}
	for _, file := range c.Runner.Files {
		secrets[file.SecretKeyRef.Name] = append(secrets[file.SecretKeyRef.Name], file.SecretKeyRef.Key)
	}
	for _, name := range slices.Sorted(maps.Keys(c.SecretEnv)) {
		ref := c.SecretEnv[name]
		secrets[ref.Name] = append(secrets[ref.Name], ref.Key)
	}
	return secrets
}

// VarFile is a file of variables: its Content, or the Secret that contains it.
type VarFile struct {
	Format  infrav1.VarFileFormat `json:"format"`
	Content string                `json:"content,omitempty"`
	Secret  *SecretKey            `json:"secret,omitempty"`
}

// SecretKey names a key of a Secret.
type SecretKey struct {
	Name string `json:"name"`
	Key  string `json:"key"`
}

// SecretEnvPrefix starts the name of each variable that a pod gets from a Secret. The runner
// passes it on without the prefix, and knows by it which values to keep out of messages.
const SecretEnvPrefix = "SLUICE_SECRET_"

// Operation is what a run is for.
type Operation string

// The operations. Apply plans first, and may stop there.
const (
	Apply   Operation = "Apply"
	Destroy Operation = "Destroy"
)

// Request is what a run is asked to do.
type Request struct {
	Operation Operation `json:"operation"`
	Image     string    `json:"image"`
	// Inputs is a digest of all that a plan depends on, and Credentials one of all that can say
	// which account it is made in.
	Inputs      string `json:"inputs"`
	Credentials string `json:"credentials,omitempty"`
	// Policy is empty when only a plan that forgets needs approval.
	Policy       infrav1.ApplyPolicy `json:"policy,omitempty"`
	ApprovedPlan string              `json:"approvedPlan,omitempty"`
	// WithoutRefresh is only for a destroy.
	WithoutRefresh bool `json:"withoutRefresh,omitempty"`
}

// Allows reports whether a plan may be carried out.
func (r Request) Allows(plan *infrav1.Plan) bool {
	if len(plan.Changes) == 0 || plan.ID == r.ApprovedPlan {
		return true
	}
	// The riskiest change comes first.
	worst := RiskOf(plan.Changes[0].Action)
	return r.Policy == "" && worst <= destroys || r.Policy == infrav1.ApplyPolicyAutomatic && worst == harmless
}

// Risk orders actions by how much care they need.
type Risk int

const (
	harmless Risk = iota
	destroys
	leaks
)

// RiskOf says what an action can cost.
func RiskOf(action infrav1.ChangeAction) Risk {
	switch action {
	case infrav1.ChangeCreate, infrav1.ChangeUpdate, infrav1.ChangeImport:
		return harmless
	case infrav1.ChangeForget:
		return leaks
	default:
		return destroys
	}
}

// Run is one Job's work.
type Run struct {
	Request `json:",inline"`

	Config Config `json:"config"`
	Job    string `json:"job"`
	// Pod is the pod that claimed the run. Until there is one, nothing has been touched.
	Pod string `json:"pod,omitempty"`
	// Journal has the creates that the state may lack, by address.
	Journal map[string]Create `json:"journal,omitempty"`
	// LostAt is when the Job was found to be gone while its pod had not reported.
	LostAt time.Time `json:"lostAt,omitzero"`
	Result *Result   `json:"result,omitempty"`
}

// Create is a journal's entry.
type Create struct {
	Progress infrav1.CreateProgress `json:"progress"`
	ID       string                 `json:"id,omitempty"`
	// Replaces is the id that the state had at this address before the run, if it had the address.
	Replaces *string `json:"replaces,omitempty"`
}

// Result is how a run ended.
type Result struct {
	Error       string        `json:"error,omitempty"`
	PendingPlan *infrav1.Plan `json:"held,omitempty"`
	// PlanDigests has a short digest for each of that plan's resources and changed attributes, by address.
	PlanDigests map[string]string `json:"planDigests,omitempty"`
	// ChangedSinceApproval are the addresses at which it differs from the plan that was approved.
	ChangedSinceApproval []string `json:"changedSinceApproval,omitempty"`
	// Changed is false if there was nothing to do.
	Changed bool `json:"changed,omitempty"`
	// Took is in nanoseconds.
	Took time.Duration `json:"took,omitempty"`
}

// Succeeded reports whether the run did all that it was for.
func (r Result) Succeeded() bool { return r.Error == "" && r.PendingPlan == nil }

// Outcome is a run that is over.
type Outcome struct {
	Request `json:",inline"`
	Result  `json:",inline"`

	Job     string    `json:"job"`
	EndedAt time.Time `json:"endedAt"`
	// Failures counts the runs in a row that failed on the same inputs.
	Failures    int                           `json:"failures,omitempty"`
	Unaccounted []infrav1.UnaccountedResource `json:"unaccounted,omitempty"`
}

// EndRun turns the Run into the Last outcome, and checks its journal against the state.
func (r *Record) EndRun(result Result, tofu Tofu, now time.Time) {
	outcome := &Outcome{Request: r.Run.Request, Result: result, Job: r.Run.Job, EndedAt: now, Unaccounted: tofu.missingCreates(r.Run.Journal)}
	if result.Error != "" {
		outcome.Failures = 1
		if r.Last != nil && r.Last.Inputs == outcome.Inputs {
			outcome.Failures += r.Last.Failures
		}
	}
	if result.Succeeded() && r.Run.Operation == Apply {
		r.Built, r.FoundWith, r.Kubeconfig = &r.Run.Config, r.Run.Credentials, ""
		if result.Changed || r.AppliedAt.IsZero() {
			r.AppliedAt = now
		}
	}
	r.Run, r.Last = nil, outcome
}
