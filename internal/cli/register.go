package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/cli/kube"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/kubeapi"
	"github.com/sluice-fleet/sluice/internal/runs"
	"github.com/sluice-fleet/sluice/internal/syncerpod"
	"github.com/sluice-fleet/sluice/internal/window"
)

// These keep a flag, so that a repeat without it does not cut the cluster off.
const (
	// addressAnnotation is on a kubeconfig Secret.
	addressAnnotation = "fleet.sluice.dev/address"
	// hubAddressAnnotation is on a SyncTarget.
	hubAddressAnnotation = "fleet.sluice.dev/hub-address"
)

type registerOptions struct {
	context, address, clusterRole, location, timeZone string
	labels                                            map[string]string
	timeout                                           time.Duration
	// mode is empty to keep the SyncTarget's.
	mode              fleetv1.SyncMode
	hubAddress, image string
	print             bool
}

func (s *session) registerCommand() *cobra.Command {
	var o registerOptions
	var pull bool
	command := &cobra.Command{
		Use:   "register NAME --from-context CONTEXT",
		Short: "Add a cluster to the fleet",
		Long: "Add a cluster to the fleet.\n\n" +
			"On that cluster, this makes a ServiceAccount with a token, and binds it to\n" +
			"cluster-admin or to --cluster-role. On the hub, it stores the token in a Secret\n" +
			"and makes the SyncTarget. Your own credentials are not copied, so they may come\n" +
			"from an exec plugin. It is safe to repeat.\n\n" +
			"With --pull, it installs the syncer on that cluster instead, with a token for\n" +
			"the hub. The hub then runs no pod for the cluster, and need not reach it.",
		Example: `  kubectl sluice register edge-1 --from-context edge-1 --labels env=canary

  # When the hub reaches the cluster at another address than you do:
  kubectl sluice register edge-2 --from-context kind-edge-2 --address https://edge-2-control-plane:6443

  # When the hub cannot reach the cluster:
  kubectl sluice register shop-1 --pull --from-context shop-1

  # When you cannot either. Apply the file there within an hour:
  kubectl sluice register shop-2 --pull --print > shop-2.yaml`,
		Args:              arguments(1, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			switch {
			case o.context == "" && !o.print:
				return usageError(command, errors.New("name the cluster's kubeconfig context with --from-context"))
			case o.context != "" && o.print:
				return usageError(command, errors.New("--print is for a cluster that you cannot reach; leave out it or --from-context"))
			case pull:
				o.mode = fleetv1.SyncModePull
			case command.Flags().Changed("pull"):
				o.mode = fleetv1.SyncModePush
			}
			return s.register(command.Context(), args[0], o)
		},
	}
	flags := command.Flags()
	flags.StringVar(&o.context, "from-context", "", "The kubeconfig context that reaches the cluster as an administrator")
	flags.StringVar(&o.address, "address", "", "The URL at which pods on the hub reach the cluster; by default the last one given, or the context's")
	flags.BoolVar(&pull, "pull", false, "Run the syncer on the cluster; --pull=false moves it back to the hub")
	flags.BoolVar(&o.print, "print", false, "With --pull, print the manifest for the cluster, and do not apply it")
	flags.StringVar(&o.hubAddress, "hub-address", "", "With --pull, the URL at which the cluster reaches the hub; by default the last one given, or the context's")
	flags.StringVar(&o.image, "image", "", "With --pull, the syncer's image; by default the hub's")
	flags.StringVar(&o.clusterRole, "cluster-role", "cluster-admin", "The ClusterRole to grant on the cluster")
	flags.StringToStringVar(&o.labels, "labels", nil, "Labels for the SyncTarget, such as env=prod,region=eu")
	flags.StringVar(&o.location, "location", "", "Where the cluster is, such as a region")
	flags.StringVar(&o.timeZone, "time-zone", "", "The cluster's time zone for UpdateWindows, such as Europe/Berlin")
	flags.DurationVar(&o.timeout, "timeout", 3*time.Minute, "How long to wait for the SyncTarget to be Ready")
	completeFlag(command, "from-context", s.completeContexts)
	return command
}

func (s *session) register(ctx context.Context, name string, o registerOptions) error {
	_, zoneErr := window.LoadZone(fleetv1.TimeZone(o.timeZone))
	if err := cmp.Or(checkName("SyncTarget", name), checkAddress("--address", o.address), checkAddress("--hub-address", o.hubAddress), conditions.Prefix("--time-zone", zoneErr)); err != nil {
		return err
	}
	if problems := metav1validation.ValidateLabels(o.labels, field.NewPath("--labels")); len(problems) > 0 {
		return problems[0]
	}
	r, err := s.readRegistration(ctx, name, o)
	if err != nil {
		return err
	}
	switch isPull := r.target.Spec.Mode == fleetv1.SyncModePull; {
	case isPull && o.address != "":
		return errors.New("--address is for a syncer on the hub; in Pull mode, use --hub-address")
	case isPull:
		return s.registerPull(ctx, r, o)
	case o.print || o.hubAddress != "" || o.image != "":
		return errors.New("--print, --hub-address and --image need --pull")
	}
	return s.registerPush(ctx, r, o)
}

func (s *session) registerPush(ctx context.Context, r registration, o registerOptions) error {
	m, err := s.connectMember(ctx, r.target.Name, o)
	if err != nil {
		return err
	}
	wasPull := r.found.Spec.Mode == fleetv1.SyncModePull
	if err := r.checkCluster(m); wasPull && err != nil {
		return err
	}
	if r.secret.UID != "" && r.secret.Annotations[fleetv1.ClusterUIDAnnotation] != string(m.uid) {
		return fmt.Errorf("the Secret %s holds a kubeconfig that was not registered from this cluster; pick another name, or delete the Secret", r.secret.Name)
	}
	metav1.SetMetaDataAnnotation(&r.secret.ObjectMeta, fleetv1.ClusterUIDAnnotation, string(m.uid))
	if m.address = cmp.Or(o.address, r.secret.Annotations[addressAnnotation]); m.address != "" {
		metav1.SetMetaDataAnnotation(&r.secret.ObjectMeta, addressAnnotation, m.address)
	}

	// What the hub would refuse must show before the cluster has granted anything.
	if err := r.deepCopy().write(ctx, client.NewDryRunClient(s.hub)); err != nil {
		return err
	}
	if r.secret.Data[r.key], err = m.grant(ctx); err != nil {
		return m.Explain(err)
	}
	if err := r.write(ctx, s.hub); err != nil {
		return err
	}
	s.messages().Printf("On the hub, Secret %s holds the token. Whoever can read it has those rights.", client.ObjectKeyFromObject(r.secret))
	if s.warnOfDuplicates(ctx, r, m.uid); wasPull {
		s.messages().Printf("The syncer on the cluster stops by itself. To remove it, once the SyncTarget is Ready:\n  kubectl --context %s %s",
			o.context, syncerpod.RemoveCommand(client.ObjectKeyFromObject(r.target)))
	}
	return s.awaitReady(ctx, r.target, o.timeout)
}

// warnOfDuplicates catches the wrong context. It does not refuse, since this is also how a cluster is renamed.
func (s *session) warnOfDuplicates(ctx context.Context, r registration, cluster types.UID) {
	warnOf := func(kind schema.GroupVersionKind, own string, matching client.MatchingLabels) {
		others := metadataList(kind.GroupVersion().WithKind(kind.Kind + "List"))
		if s.hub.List(ctx, others, s.hub.In(), matching) != nil {
			return // Registering does not need the right to list.
		}
		for _, other := range others.Items {
			if other.Name != own && other.Annotations[fleetv1.ClusterUIDAnnotation] == string(cluster) {
				s.warn("%s %s leads to the same cluster; check --from-context, and keep one SyncTarget for each cluster", kind.Kind, other.Name)
			}
		}
	}
	warnOf(corev1.SchemeGroupVersion.WithKind("Secret"), r.secret.Name, client.MatchingLabels{runs.ManagedByLabel: managedByPlugin})
	warnOf(fleetv1.GroupVersion.WithKind("SyncTarget"), r.target.Name, nil)
}

// registration is a cluster's objects on the hub. Those that do not exist yet have no UID.
type registration struct {
	// found is the SyncTarget before the flags were applied to it.
	found, target *fleetv1.SyncTarget
	secret        *corev1.Secret
	key           string
}

func (s *session) readRegistration(ctx context.Context, name string, o registerOptions) (registration, error) {
	r := registration{found: &fleetv1.SyncTarget{ObjectMeta: metav1.ObjectMeta{Namespace: s.hub.Namespace, Name: name}}}
	if err := s.hub.Get(ctx, s.hub.Key(name), r.found); err != nil && !kubeapi.IsObjectNotFound(err) {
		return r, err
	}
	if !r.found.DeletionTimestamp.IsZero() {
		return r, fmt.Errorf("the SyncTarget %s is being deleted; register it again once it is gone", name)
	}
	r.target = r.found.DeepCopy()
	r.target.Labels = labels.Merge(r.target.Labels, o.labels)
	r.target.Spec.Mode = cmp.Or(o.mode, r.target.Spec.Mode)
	r.target.Spec.Location = cmp.Or(o.location, r.target.Spec.Location)
	r.target.Spec.TimeZone = cmp.Or(fleetv1.TimeZone(o.timeZone), r.target.Spec.TimeZone)

	reference := r.target.Spec.KubeconfigSecretRef
	r.key = cmp.Or(reference.Key, "value")
	r.secret = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: s.hub.Namespace, Name: cmp.Or(reference.Name, name+"-kubeconfig")}}
	switch err := s.hub.Get(ctx, client.ObjectKeyFromObject(r.secret), r.secret); {
	case kubeapi.IsObjectNotFound(err):
		r.secret.Labels = map[string]string{runs.ManagedByLabel: managedByPlugin}
	case apierrors.IsForbidden(err) && r.target.Spec.Mode == fleetv1.SyncModePull: // It needs no Secret.
	case err != nil:
		return r, err
	}
	if r.secret.Data == nil {
		r.secret.Data = map[string][]byte{}
	}
	return r, nil
}

func (r registration) deepCopy() registration {
	return registration{r.found, r.target.DeepCopy(), r.secret.DeepCopy(), r.key}
}

// write stores the Secret first, so that the syncer's pod starts with it.
func (r registration) write(ctx context.Context, hub client.Client) (err error) {
	if r.secret.UID == "" {
		err = hub.Create(ctx, r.secret)
	} else {
		err = hub.Update(ctx, r.secret)
	}
	if err != nil {
		return err
	}
	return r.writeTarget(ctx, hub)
}

func (r registration) writeTarget(ctx context.Context, hub client.Client) error {
	if r.found.UID == "" {
		return hub.Create(ctx, r.target)
	}
	return hub.Patch(ctx, r.target, client.MergeFrom(r.found))
}

func (s *session) awaitReady(ctx context.Context, target *fleetv1.SyncTarget, timeout time.Duration) error {
	ctx, cancel := watchtools.ContextWithOptionalTimeout(ctx, timeout)
	defer cancel()
	var last conditions.State
	target, err := kube.Await(ctx, s.hub, target, func(target *fleetv1.SyncTarget) bool {
		ready := conditions.GetAt(target.Status.Conditions, fleetv1.SyncTargetConditionReady, target.Generation)
		if !ready.IsTrue() && ready.IsPresent() && ready.Reason != last.Reason {
			s.messages().Printf("Waiting for SyncTarget %s: %s", target.Name, ready.Message)
		}
		last = cmp.Or(ready, last)
		return ready.IsTrue()
	})
	if errors.Is(err, context.DeadlineExceeded) {
		why := cmp.Or(last.Message, "the manager has not looked at it; check that it runs on the hub")
		if last.Reason == fleetv1.ReasonUnreachable && target.Spec.Mode != fleetv1.SyncModePull {
			why += "; if pods on the hub reach it at another URL, register again with --address"
		}
		return fmt.Errorf("the SyncTarget %s is registered, but not Ready after %s: %s", target.Name, timeout, why)
	} else if err != nil {
		return err
	}
	s.messages().Printf("SyncTarget %s is Ready, on Kubernetes %s.", target.Name, target.Status.KubernetesVersion)
	return s.emit(target)
}
