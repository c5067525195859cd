package captcontrolplane

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	controlplanev1 "github.com/sluice-fleet/sluice/api/controlplane/v1beta1"
	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/applyowner"
	"github.com/sluice-fleet/sluice/internal/clusterapi"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/kubeconfig"
	"github.com/sluice-fleet/sluice/internal/provisioning"
	"github.com/sluice-fleet/sluice/internal/runner/state"
)

const endpointOutput = "endpoint"

// Report publishes the endpoint and the kubeconfig, and fills in the status.
func (r *Reconciler) Report(ctx context.Context, f *applyowner.Facts) error {
	available, err := r.available(ctx, f)
	if err != nil {
		return err
	}
	controlPlane := f.Object.(*controlplanev1.CAPTControlPlane)
	status := &controlPlane.Status
	status.ObservedGeneration, status.OrphanedSince = controlPlane.Generation, f.OrphanedSince
	if available.IsTrue() {
		status.Initialization.ControlPlaneInitialized = new(true)
	}
	synced, ready := f.Mirror(infrav1.SyncedCondition), available
	if synced.IsTrue() {
		status.Version = semanticVersion(f.Apply().Spec.Variables[versionVariable])
	}
	// A control plane that exists stays available, at the version that it has.
	if f.InputsProblem.Reason == controlplanev1.ReasonInvalidVersion {
		synced, ready = f.InputsProblem, f.InputsProblem
	}
	w := f.SetConditions(&status.Conditions, ready)
	w.Set(controlplanev1.AvailableCondition, available)
	w.Set(controlplanev1.ControlPlaneSyncedCondition, synced)
	return nil
}

func (r *Reconciler) available(ctx context.Context, f *applyowner.Facts) (conditions.State, error) {
	if why := f.NotBuilt(controlplanev1.ReasonControlPlaneCreating); why.IsPresent() {
		return why, nil
	}
	if !f.MayWrite() {
		return cmp.Or(conditions.Get(f.Conditions, controlplanev1.AvailableCondition),
			conditions.Unknown(infrav1.ReasonPaused, "nothing is published while there is a pause, or no Cluster")), nil
	}
	err := r.publish(ctx, f)
	if problem, isProblem := conditions.FromProblem(err); isProblem {
		return problem, nil
	}
	return conditions.True(controlplanev1.ReasonAvailable, "Secret %s has its kubeconfig", f.Cluster().Name+clusterapi.KubeconfigSuffix), err
}

// publish reads the outputs from the state, since the apply's status has none that is sensitive.
func (r *Reconciler) publish(ctx context.Context, f *applyowner.Facts) error {
	apply, secret := f.Apply(), &corev1.Secret{}
	if err := r.Live.Get(ctx, client.ObjectKey{Namespace: apply.Namespace, Name: state.SecretName(apply.Name)}, secret); apierrors.IsNotFound(err) {
		secret = nil
	} else if err != nil {
		return fmt.Errorf("reading the state: %w", err)
	}
	stored, err := provisioning.ReadState(apply, secret)
	if err != nil {
		return err
	}
	invalid := func(output, format string, args ...any) error {
		return conditions.Problemf(controlplanev1.ReasonInvalidOutput, "the output %s of WorkspaceTemplate %s %s", output, apply.Spec.TemplateRef.Name, fmt.Sprintf(format, args...))
	}
	outputs := stored.Tofu.Outputs
	for _, name := range []string{endpointOutput, state.KubeconfigOutput} {
		if outputs[name].Text() == "" {
			return invalid(name, "is missing or empty")
		}
	}
	endpoint, isValid := parseEndpoint(outputs[endpointOutput].Text())
	if !isValid || outputs[endpointOutput].Sensitive {
		return invalid(endpointOutput, "must be such as https://host:443 or host:443, and not sensitive")
	}
	if !outputs[state.KubeconfigOutput].Sensitive {
		return invalid(state.KubeconfigOutput, "must be marked sensitive")
	}
	file, err := currentKubeconfig([]byte(outputs[state.KubeconfigOutput].Text()), []byte(stored.Record.Kubeconfig))
	if err != nil {
		return invalid(state.KubeconfigOutput, "cannot be used: %v", err)
	}
	if err := r.writeKubeconfig(ctx, f, file); err != nil {
		return err
	}
	controlPlane := f.Object.(*controlplanev1.CAPTControlPlane)
	if before := controlPlane.DeepCopy(); controlPlane.Spec.ControlPlaneEndpoint != endpoint {
		controlPlane.Spec.ControlPlaneEndpoint = endpoint
		return r.Client.Patch(ctx, controlPlane, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	}
	return nil
}

// currentKubeconfig prefers that of a held plan only if it renews the credentials for the same server.
// Another server has to wait for the approval.
func currentKubeconfig(applied, held []byte) ([]byte, error) {
	const allowInsecure = true // That is for the syncer to say.
	old, err := kubeconfig.Parse(applied, allowInsecure)
	if err != nil {
		return nil, err
	}
	if renewed, err := kubeconfig.Parse(held, allowInsecure); err == nil && renewed.Host == old.Host && bytes.Equal(renewed.CAData, old.CAData) {
		return held, nil
	}
	return applied, nil
}

func parseEndpoint(text string) (_ infrav1.APIEndpoint, isValid bool) {
	const maxHost = 512
	address, err := url.Parse("https://" + strings.TrimPrefix(strings.TrimSpace(text), "https://"))
	if err != nil || address.Hostname() == "" || len(address.Host) > maxHost || address.User != nil || strings.Trim(address.Path, "/") != "" || address.RawQuery != "" {
		return infrav1.APIEndpoint{}, false
	}
	port, err := strconv.ParseUint(cmp.Or(address.Port(), "443"), 10, 16)
	return infrav1.APIEndpoint{Host: address.Hostname(), Port: int32(port)}, err == nil && port > 0
}

func (r *Reconciler) writeKubeconfig(ctx context.Context, f *applyowner.Facts, file []byte) error {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: f.Cluster().Namespace, Name: f.Cluster().Name + clusterapi.KubeconfigSuffix}}
	if err := r.Live.Get(ctx, client.ObjectKeyFromObject(secret), secret); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("reading Secret %s: %w", secret.Name, err)
	}
	if secret.UID != "" && !f.IsOwnerOf(secret) {
		return conditions.Problemf(controlplanev1.ReasonKubeconfigNotOwned, "Secret %s exists and is not this CAPTControlPlane's; delete it, or give the Cluster another name", secret.Name)
	}
	before := secret.DeepCopy()
	f.Own(&secret.ObjectMeta)
	secret.Type, secret.Data = clusterv1.ClusterSecretType, map[string][]byte{"value": file}
	var err error
	if secret.UID == "" {
		err = r.Client.Create(ctx, secret)
	} else if !equality.Semantic.DeepEqual(before, secret) {
		err = r.Client.Update(ctx, secret)
	}
	return err
}
