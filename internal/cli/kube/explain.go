package kube

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sluice-fleet/sluice/internal/kubeapi"
)

// Explain rewords an error from this cluster as a cause and a cure. The result no longer wraps
// err, so it is not taken for another cluster's. Other errors pass through.
func (c *Cluster) Explain(err error) error {
	if failure, ok := errors.AsType[*apierrors.StatusError](err); ok {
		if text := c.explainStatus(failure); text != "" {
			return errors.New(strings.Replace(err.Error(), failure.Error(), text, 1))
		}
		return errors.New(err.Error())
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		cure := "check the network and the kubeconfig's context"
		if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
			cure = "check the kubeconfig's server and certificate authority"
		}
		return fmt.Errorf("cannot reach %s at %s: %s; %s", c.title, c.Config.Host, failure.Err.Error(), cure)
	}
	return err
}

func (c *Cluster) explainStatus(err *apierrors.StatusError) string {
	status := err.Status()
	switch {
	case apierrors.IsUnauthorized(err):
		return fmt.Sprintf("%s at %s refuses your credentials; log in again", c.title, c.Config.Host)
	case apierrors.IsForbidden(err) && strings.Contains(status.Message, " cannot "):
		return fmt.Sprintf("%s; ask an administrator of %s for that right", status.Message, c.title)
	case kubeapi.IsKindNotServed(err):
		return fmt.Sprintf("%s at %s lacks Sluice's CRDs; check --context, or install or upgrade Sluice there", c.title, c.Config.Host)
	case apierrors.IsNotFound(err):
		return c.explainNotFound(status.Details)
	}
	return ""
}

func (c *Cluster) explainNotFound(details *metav1.StatusDetails) string {
	switch details.Kind {
	case "namespaces":
		return fmt.Sprintf("%s has no namespace %q; create it, or check --namespace", c.title, details.Name)
	case "clusterroles":
		return fmt.Sprintf("%s has no ClusterRole %q; create it first", c.title, details.Name)
	}
	return fmt.Sprintf("%s %q not found in namespace %s; list them with `kubectl get %[1]s -n %[3]s`", details.Kind, details.Name, c.Namespace)
}

// IsUnavailableKind reports whether a list has failed because the user may not read that kind, or the cluster lacks it.
func IsUnavailableKind(err error) bool {
	return apierrors.IsForbidden(err) || kubeapi.IsKindNotServed(err)
}
