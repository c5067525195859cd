package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/cli/kube"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/kubeapi"
	"github.com/sluice-fleet/sluice/internal/names"
	"github.com/sluice-fleet/sluice/internal/syncerpod"
)

func (s *session) registerPull(ctx context.Context, r registration, o registerOptions) error {
	if o.hubAddress = cmp.Or(o.hubAddress, r.target.Annotations[hubAddressAnnotation]); o.hubAddress != "" {
		metav1.SetMetaDataAnnotation(&r.target.ObjectMeta, hubAddressAnnotation, o.hubAddress)
	}
	if err := s.checkHubAddress(o.hubAddress); err != nil {
		return err
	}
	// A target that comes from Push mode stays on its cluster.
	if cluster := r.secret.Annotations[fleetv1.ClusterUIDAnnotation]; cluster != "" && r.found.Spec.Mode != fleetv1.SyncModePull {
		metav1.SetMetaDataAnnotation(&r.target.ObjectMeta, fleetv1.ClusterUIDAnnotation, cluster)
	}
	syncer := syncerpod.Pull{Target: r.target, ClusterRole: o.clusterRole}
	if o.print {
		if err := s.preparePull(ctx, r, &syncer, o); err != nil {
			return err
		}
		return s.printPull(syncer)
	}

	m, err := s.connectMember(ctx, r.target.Name, o)
	if err != nil {
		return err
	}
	// What the cluster would refuse must show before a syncer on the hub is stopped.
	if err := cmp.Or(r.checkCluster(m), m.Explain(m.checkInstall(ctx, syncer))); err != nil {
		return err
	}
	metav1.SetMetaDataAnnotation(&r.target.ObjectMeta, fleetv1.ClusterUIDAnnotation, string(m.uid))
	if err := s.preparePull(ctx, r, &syncer, o); err != nil {
		return err
	}
	for _, object := range syncer.Manifest() {
		if err := m.Apply(ctx, object, client.FieldOwner(managedByPlugin), client.ForceOwnership); err != nil {
			return m.Explain(err)
		}
	}
	s.messages().Printf("On %s, Deployment %s/%s runs the syncer, bound to ClusterRole %s.", o.context, names.MemberNamespace, syncer.Name(), o.clusterRole)
	if s.warnOfDuplicates(ctx, r, m.uid); r.secret.Annotations[fleetv1.ClusterUIDAnnotation] != "" {
		s.messages().Printf("The hub no longer uses Secret %s. Delete it and, on the cluster, ServiceAccount %s/%s.", r.secret.Name, names.MemberNamespace, m.account)
	}
	if err := m.awaitSyncer(ctx, syncer); err != nil {
		return err
	}
	return s.awaitReady(ctx, r.target, o.timeout)
}

// checkHubAddress checks the address that a syncer would dial, which is the context's by default.
func (s *session) checkHubAddress(address string) error {
	parsed, err := url.Parse(cmp.Or(address, s.hub.Config.Host))
	if err != nil || parsed.Scheme != "https" || s.hub.Config.Insecure {
		return errors.New("a syncer must verify the hub with TLS, and this context does not; use one with an https server and its certificate authority")
	}
	if host := parsed.Hostname(); address == "" && (host == "localhost" || net.ParseIP(host).IsLoopback()) {
		s.warn("the syncer will dial %s, where a pod finds only itself; say where the cluster reaches the hub with --hub-address", parsed)
	}
	return nil
}

// checkCluster keeps a wrong context from taking a SyncTarget over.
func (r registration) checkCluster(m *member) error {
	if registered := r.target.Annotations[fleetv1.ClusterUIDAnnotation]; registered != "" && registered != string(m.uid) {
		holder := "remove the SyncTarget's annotation " + fleetv1.ClusterUIDAnnotation + " once its heartbeat is lost"
		if r.found.Annotations[fleetv1.ClusterUIDAnnotation] != registered {
			holder = "delete the Secret " + r.secret.Name
		}
		return fmt.Errorf("the SyncTarget %s was registered from another cluster than %s; pick another name or, if this cluster replaces that one, %s", r.target.Name, m.context, holder)
	}
	return nil
}

func (m *member) checkInstall(ctx context.Context, syncer syncerpod.Pull) error {
	if err := m.Get(ctx, client.ObjectKey{Name: m.clusterRole}, &rbacv1.ClusterRole{}); err != nil {
		return err
	}
	binding := &rbacv1.ClusterRoleBinding{}
	if err := m.Get(ctx, client.ObjectKey{Name: syncer.Name()}, binding); err == nil {
		if !labels.SelectorFromSet(syncerpod.PullLabels(client.ObjectKeyFromObject(syncer.Target))).Matches(labels.Set(binding.Labels)) {
			return fmt.Errorf("the ClusterRoleBinding %s on %s is someone else's; delete it, or pick another name", binding.Name, m.context)
		} else if err := m.checkRole(binding); err != nil {
			return err
		}
	} else if !kubeapi.IsObjectNotFound(err) {
		return err
	}
	return m.Apply(ctx, syncer.Binding(), client.FieldOwner(managedByPlugin), client.ForceOwnership, client.DryRunAll)
}

// preparePull stores the SyncTarget, and gives syncer its image and its first token.
func (s *session) preparePull(ctx context.Context, r registration, syncer *syncerpod.Pull, o registerOptions) error {
	tried := r.deepCopy()
	if err := tried.writeTarget(ctx, client.NewDryRunClient(s.hub)); err != nil {
		return err
	} else if tried.target.Spec.Mode != fleetv1.SyncModePull {
		return errors.New("the Sluice on this hub is too old for Pull mode; upgrade it first")
	}
	if err := r.writeTarget(ctx, s.hub); err != nil {
		return err
	}
	waiting, cancel := watchtools.ContextWithOptionalTimeout(ctx, o.timeout)
	defer cancel()
	target, err := kube.Await(waiting, s.hub, r.target, func(target *fleetv1.SyncTarget) bool {
		return target.Status.ObservedGeneration == target.Generation && target.Status.SyncerImage != ""
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("the manager has not prepared SyncTarget %s after %s; check that it runs on the hub, and is no older than this plugin", r.target.Name, o.timeout)
	} else if err != nil {
		return err
	}
	if connected := conditions.Get(target.Status.Conditions, fleetv1.SyncTargetConditionConnected); connected.Reason == fleetv1.ReasonChildRefused || connected.Reason == fleetv1.ReasonChildNotOwned {
		return fmt.Errorf("the SyncTarget %s can have no syncer: %s", target.Name, connected.Message)
	}

	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: target.Namespace, Name: names.Syncer(target.Name)}}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(syncerpod.FirstTokenLifetime.Seconds()))}}
	if err := s.hub.SubResource("token").Create(ctx, account, request); err != nil {
		return err
	}
	syncer.Image = cmp.Or(o.image, target.Status.SyncerImage)
	syncer.HubKubeconfig, err = kubeconfigFor("hub", s.hub.Config, o.hubAddress, request.Status.Token)
	return err
}

func (s *session) printPull(syncer syncerpod.Pull) error {
	target := client.ObjectKeyFromObject(syncer.Target)
	var manifest strings.Builder
	fmt.Fprintf(&manifest, "# The syncer of SyncTarget %s. Do not delete by this file, which would take the inventories\n"+
		"# in its Namespace too. To remove the syncer:\n#   kubectl %s\n", target, syncerpod.RemoveCommand(target))
	for _, object := range syncer.Manifest() {
		document, err := yaml.Marshal(object)
		if err != nil {
			return err
		}
		fmt.Fprintf(&manifest, "---\n%s", document)
	}
	if _, err := io.WriteString(s.streams.Out, manifest.String()); err != nil {
		return err
	}
	s.notes.Printf("SyncTarget %s waits for its syncer. Apply the manifest to the cluster within an hour, and keep it secret until then: it has a token for the hub.", target.Name)
	return nil
}

// awaitSyncer waits for the new pod, since an old one may keep the SyncTarget Ready while that cannot log in.
func (m *member) awaitSyncer(ctx context.Context, syncer syncerpod.Pull) error {
	ctx, cancel := watchtools.ContextWithOptionalTimeout(ctx, m.timeout)
	defer cancel()
	deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: names.MemberNamespace, Name: syncer.Name()}}
	if err := m.Get(ctx, client.ObjectKeyFromObject(deployment), deployment); err != nil {
		return m.Explain(err)
	}
	_, err := kube.Await(ctx, m.Cluster, deployment, func(d *appsv1.Deployment) bool {
		return d.Status.ObservedGeneration >= d.Generation && d.Status.AvailableReplicas > 0 && d.Status.UpdatedReplicas == d.Status.Replicas
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("the syncer is installed, but not ready after %s; for the cause, see its pod and its log:\n  kubectl --context %s logs --namespace %s deployment/%s --all-pods",
			m.timeout, m.context, deployment.Namespace, deployment.Name)
	}
	return m.Explain(err)
}
