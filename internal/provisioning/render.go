package provisioning

import (
	"cmp"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/runner/state"
)

const regionVariable = "region"

var placeholder = regexp.MustCompile(`\$\$\{|\$\{([A-Za-z_][-A-Za-z0-9_]*)\}`)

// TemplateName names an apply's WorkspaceTemplate.
func TemplateName(apply *infrav1.WorkspaceTemplateApply) (string, error) {
	return resolveName(apply, "templateRef", apply.Spec.TemplateRef)
}

// Render fills an apply's variables, and the ConfigMaps that it refers to, into a template.
// configMap returns nil for one that does not exist. Any error but its own is a [conditions.Problem].
func Render(apply *infrav1.WorkspaceTemplateApply, template *infrav1.WorkspaceSpec, configMap func(name string) (*corev1.ConfigMap, error)) (*state.Config, error) {
	r := renderer{apply: apply, configMap: configMap}
	if config := r.config(template); r.err == nil {
		return config, nil
	}
	return nil, r.err
}

func resolveName(apply *infrav1.WorkspaceTemplateApply, field string, ref infrav1.Reference) (string, error) {
	r := renderer{apply: apply}
	name := r.name(field, ref)
	return name, r.err
}

// renderer fills an apply's variables into a template. It keeps the first error, and after one
// its results mean nothing.
type renderer struct {
	apply     *infrav1.WorkspaceTemplateApply
	configMap func(name string) (*corev1.ConfigMap, error)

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
	configMap, err := r.configMap(name)
	r.fail(err)
	value, found := cmp.Or(configMap, &corev1.ConfigMap{}).Data[ref.Key]
	if !found {
		r.fail(conditions.Problemf(infrav1.ReasonWaitingForConfigMap, "waiting for a ConfigMap %s with the key %s", name, ref.Key))
	}
	return value
}

func (r *renderer) config(spec *infrav1.WorkspaceSpec) *state.Config {
	module := spec.ForProvider
	config := &state.Config{
		Source: module.Source, Module: module.Module, Entrypoint: module.Entrypoint, Runner: *spec.Runner.DeepCopy(),
		Region: r.apply.Spec.Variables[regionVariable], Env: map[string]string{}, SecretEnv: map[string]state.SecretKey{},
	}
	if spec.ProviderConfigRef != nil {
		config.Credentials = r.name("providerConfigRef", *spec.ProviderConfigRef)
	}
	if account := spec.Runner.ServiceAccountName; account != "" {
		config.Runner.ServiceAccountName = r.name("runner.serviceAccountName", infrav1.Reference{Name: account})
	}
	for i := range config.Runner.Files {
		ref := &config.Runner.Files[i].SecretKeyRef
		ref.Name = r.name("runner.files.secretKeyRef", ref.Reference)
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
