package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice-fleet/sluice/internal/cli/kube"
	"github.com/sluice-fleet/sluice/internal/cli/view"
	"github.com/sluice-fleet/sluice/internal/kubeapi"
	"github.com/sluice-fleet/sluice/internal/names"
	"github.com/sluice-fleet/sluice/internal/runs"
)

const (
	// tokenControllerWait runs out only where the token controller alone is switched off.
	tokenControllerWait = 2 * time.Minute
	fallbackTokenLife   = 365 * 24 * time.Hour
)

// member is a cluster that is being registered.
type member struct {
	*kube.Cluster
	registerOptions

	uid types.UID
	// account names the ServiceAccount, its token's Secret and its binding.
	account string
	screen  view.Screen
}

func checkAddress(flag, address string) error {
	if parsed, err := url.Parse(address); address != "" && (err != nil || parsed.Scheme != "https" || parsed.Host == "") {
		return fmt.Errorf("%s must be a URL such as https://host:6443", flag)
	}
	return nil
}

// connectMember shares only the kubeconfig file with the hub's flags: a --token is not for this cluster.
func (s *session) connectMember(ctx context.Context, name string, o registerOptions) (*member, error) {
	flags := genericclioptions.NewConfigFlags(false)
	flags.KubeConfig, flags.Timeout, flags.Context = s.flags.KubeConfig, s.flags.Timeout, &o.context
	cluster, err := kube.Connect(flags, "cluster "+o.context, s)
	if err != nil {
		return nil, err
	}
	system := &corev1.Namespace{}
	if err := cluster.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, system); err != nil {
		return nil, cluster.Explain(err)
	}
	// A namespace has no dots, so no two registrations share an account.
	return &member{Cluster: cluster, registerOptions: o, uid: system.UID, account: "sluice-" + s.hub.Namespace + "." + name, screen: s.messages()}, nil
}

// grant makes the account, and returns a kubeconfig for it.
func (m *member) grant(ctx context.Context) ([]byte, error) {
	if err := m.Get(ctx, client.ObjectKey{Name: m.clusterRole}, &rbacv1.ClusterRole{}); err != nil {
		return nil, err
	}
	if err := client.IgnoreAlreadyExists(m.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: names.MemberNamespace}})); err != nil {
		return nil, err
	}
	account := &corev1.ServiceAccount{ObjectMeta: m.meta(names.MemberNamespace), AutomountServiceAccountToken: new(false)}
	if err := m.ensure(ctx, "ServiceAccount", account); err != nil {
		return nil, err
	}
	if err := m.bind(ctx); err != nil {
		return nil, err
	}
	rights := "that role in every namespace, and the ConfigMaps in " + names.MemberNamespace
	if m.clusterRole == "cluster-admin" {
		rights = "every right on that cluster; --cluster-role grants less"
	} else if err := m.allowInventory(ctx); err != nil {
		return nil, err
	}
	m.screen.Printf("On %s, ServiceAccount %s/%s is bound to ClusterRole %s.", m.context, names.MemberNamespace, m.account, m.clusterRole)
	m.screen.Printf("That gives Sluice %s.", rights)
	m.screen.Printf("Deleting the ServiceAccount takes that back.")

	token, err := m.token(ctx, account)
	if err != nil {
		return nil, err
	}
	return kubeconfigFor("member", m.Config, m.address, token)
}

func (m *member) meta(namespace string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: m.account, Labels: map[string]string{runs.ManagedByLabel: managedByPlugin}}
}

// ensure creates an object, or reads into it the one that an earlier call made.
func (m *member) ensure(ctx context.Context, kind string, object client.Object) error {
	if err := m.Create(ctx, object); err == nil || client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	object.SetLabels(nil)
	if err := m.Get(ctx, client.ObjectKeyFromObject(object), object); err != nil {
		return err
	}
	if object.GetLabels()[runs.ManagedByLabel] != managedByPlugin {
		return fmt.Errorf("%s %s on %s is someone else's; delete it, or pick another name", kind, m.account, m.context)
	}
	return nil
}

func (m *member) bind(ctx context.Context) error {
	binding := &rbacv1.ClusterRoleBinding{
		ObjectMeta: m.meta(""),
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: m.clusterRole},
		Subjects:   []rbacv1.Subject{m.subject()},
	}
	if err := m.ensure(ctx, "ClusterRoleBinding", binding); err != nil {
		return err
	}
	return m.checkRole(binding)
}

// checkRole refuses to replace a binding, which would let a forgotten flag widen the rights.
func (m *member) checkRole(binding *rbacv1.ClusterRoleBinding) error {
	if binding.RoleRef.Name != m.clusterRole {
		return fmt.Errorf("the ClusterRoleBinding %s on %s grants %s; pass that as --cluster-role, or delete the binding to grant another",
			binding.Name, m.context, binding.RoleRef.Name)
	}
	return nil
}

// allowInventory lets the syncer keep its lists of applied objects, whatever the ClusterRole.
func (m *member) allowInventory(ctx context.Context) error {
	role := &rbacv1.Role{ObjectMeta: m.meta(names.MemberNamespace), Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"get", "list", "create", "update", "delete"}},
	}}
	if err := m.ensure(ctx, "Role", role); err != nil {
		return err
	}
	return m.ensure(ctx, "RoleBinding", &rbacv1.RoleBinding{
		ObjectMeta: m.meta(names.MemberNamespace),
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: role.Name},
		Subjects:   []rbacv1.Subject{m.subject()},
	})
}

func (m *member) subject() rbacv1.Subject {
	return rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: names.MemberNamespace, Name: m.account}
}

// token prefers one that does not expire, since nothing would renew it. Either kind ends with the Secret.
func (m *member) token(ctx context.Context, account *corev1.ServiceAccount) (string, error) {
	secret := &corev1.Secret{ObjectMeta: m.meta(names.MemberNamespace), Type: corev1.SecretTypeServiceAccountToken}
	secret.Annotations = map[string]string{corev1.ServiceAccountNameKey: m.account}
	if err := m.ensure(ctx, "Secret", secret); err != nil {
		return "", err
	}
	if token, err := m.awaitLastingToken(ctx, secret); token != "" || err != nil {
		return token, err
	}

	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		ExpirationSeconds: new(int64(fallbackTokenLife.Seconds())),
		BoundObjectRef:    &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Secret", Name: secret.Name, UID: secret.UID},
	}}
	if err := m.SubResource("token").Create(ctx, account, request); err != nil {
		return "", err
	}
	m.screen.Printf("The cluster issued no lasting token. This one expires on %s; register again before then.",
		request.Status.ExpirationTimestamp.UTC().Format(time.RFC3339))
	return request.Status.Token, nil
}

// awaitLastingToken returns "" on a cluster that has no token controller. It tells such a cluster
// from a slow one by the default ServiceAccount of kube-system, which the same process creates.
func (m *member) awaitLastingToken(ctx context.Context, secret *corev1.Secret) (string, error) {
	hasToken := func(secret *corev1.Secret) bool { return len(secret.Data[corev1.ServiceAccountTokenKey]) > 0 }
	defaultAccount := client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: "default"}
	if !hasToken(secret) && kubeapi.IsObjectNotFound(m.Get(ctx, defaultAccount, &corev1.ServiceAccount{})) {
		return "", nil
	}
	waiting, cancel := context.WithTimeout(ctx, tokenControllerWait)
	defer cancel()
	secret, err := kube.Await(waiting, m.Cluster, secret, hasToken)
	if errors.Is(err, context.DeadlineExceeded) {
		return "", nil
	}
	return string(secret.Data[corev1.ServiceAccountTokenKey]), err
}

// kubeconfigFor copies only the server's identity from config, never the user's. address may be empty.
func kubeconfigFor(name string, config *rest.Config, address, token string) ([]byte, error) {
	trust := &rest.Config{TLSClientConfig: rest.TLSClientConfig{CAFile: config.CAFile, CAData: config.CAData}}
	if err := rest.LoadTLSFiles(trust); err != nil {
		return nil, err
	}
	file := clientcmdapi.NewConfig()
	file.CurrentContext = name
	file.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: name}
	file.AuthInfos[name] = &clientcmdapi.AuthInfo{Token: token}
	file.Clusters[name] = &clientcmdapi.Cluster{
		Server: cmp.Or(address, config.Host), CertificateAuthorityData: trust.CAData,
		TLSServerName: config.ServerName, InsecureSkipTLSVerify: config.Insecure,
	}
	return clientcmd.Write(*file)
}
