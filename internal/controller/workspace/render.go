package workspace

import (
	"cmp"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/runner/state"
)

const regionVariable = "region"

var placeholder = regexp.MustCompile(`\$\$\{|\$\{([A-Za-z_][-A-Za-z0-9_]*)\}`)

// renderer fills an apply's variables into a template. It keeps the first error, and after one
// its results mean nothing.
type renderer struct {
	apply *infrav1.WorkspaceTemplateApply
	// configMap returns the value of a key of a ConfigMap.
	configMap func(name, key string) (string, error)

	err error
}

// text replaces in one pass, so that nothing in a variable's value is replaced in turn.
func (r *renderer) text(text string) string {
	return placeholder.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$${" {
			return "${"
		}
		key := match[2 : len(match)-1]
		if key == "WORKSPACE_NAME" {
			return r.apply.Name
		}
		value, found := r.apply.Spec.Variables[key]
		if !found {
			r.fail(conditions.Problemf(infrav1.ReasonVariableMissing,
				"the template uses %s, and spec.variables has no %s; add it, or write $%s to keep the text", match, key, match))
		}
		return value
	})
}

func (r *renderer) name(field string, ref infrav1.Reference) string {
	name := r.text(ref.Name)
	if ref.Namespace != "" && ref.Namespace != r.apply.Namespace {
		r.fail(conditions.Problemf(infrav1.ReasonInvalidReference, "%s names the namespace %s; a reference cannot leave its own", field, ref.Namespace))
	}
	if faults := validation.IsDNS1123Subdomain(name); len(faults) > 0 {
		r.fail(conditions.Problemf(infrav1.ReasonInvalidReference, "%s names %q: %s", field, name, strings.Join(faults, "; ")))
	}
	return name
}

func (r *renderer) configMapValue(field string, ref *infrav1.KeyReference) string {
	name := r.name(field+".configMapKeyRef", ref.Reference)
	if r.err != nil {
		return ""
	}
	value, err := r.configMap(name, ref.Key)
	r.fail(err)
	return value
}

func (r *renderer) config(spec *infrav1.WorkspaceSpec) *state.Config {
	module := spec.ForProvider
	config := &state.Config{
		Source: module.Source, Module: module.Module, Entrypoint: module.Entrypoint, Runner: spec.Runner,
		Region: r.apply.Spec.Variables[regionVariable], Env: map[string]string{}, SecretEnv: map[string]state.SecretKey{},
	}
	if spec.ProviderConfigRef != nil {
		config.Credentials = r.name("providerConfigRef", *spec.ProviderConfigRef)
	}
	if account := spec.Runner.ServiceAccountName; account != "" {
		config.Runner.ServiceAccountName = r.name("runner.serviceAccountName", infrav1.Reference{Name: account})
	}
	for _, v := range module.Vars {
		config.Vars = append(config.Vars, infrav1.Var{Key: v.Key, Value: r.text(v.Value)})
	}
	for _, file := range module.VarFiles {
		rendered := state.VarFile{Format: file.Format}
		if ref := file.SecretKeyRef; ref != nil {
			rendered.Secret = &state.SecretKey{Name: r.name("varFiles.secretKeyRef", ref.Reference), Key: ref.Key}
		} else {
			rendered.Content = r.configMapValue("varFiles", file.ConfigMapKeyRef)
		}
		config.VarFiles = append(config.VarFiles, rendered)
	}
	if config.Region != "" {
		config.Env["AWS_REGION"] = config.Region
	}
	for _, env := range module.Env {
		switch {
		case env.SecretKeyRef != nil:
			delete(config.Env, env.Name)
			config.SecretEnv[env.Name] = state.SecretKey{Name: r.name("env.secretKeyRef", env.SecretKeyRef.Reference), Key: env.SecretKeyRef.Key}
		case env.ConfigMapKeyRef != nil:
			config.Env[env.Name] = r.configMapValue("env", env.ConfigMapKeyRef)
		default:
			config.Env[env.Name] = r.text(env.Value)
		}
	}
	return config
}

func (r *renderer) fail(err error) { r.err = cmp.Or(r.err, err) }
