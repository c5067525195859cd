package member

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
)

var (
	namespaceKind  = schema.GroupKind{Kind: "Namespace"}
	claimKind      = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	secretKind     = schema.GroupKind{Kind: "Secret"}
	podKind        = schema.GroupKind{Kind: "Pod"}
	jobKind        = schema.GroupKind{Group: "batch", Kind: "Job"}
	autoscalerKind = schema.GroupKind{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}
	roleKind       = schema.GroupKind{Group: "rbac.authorization.k8s.io", Kind: "ClusterRole"}
	crdKind        = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
)

// ref names an object, whichever API version it is read through.
type ref struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

func refOf(object *unstructured.Unstructured) ref {
	return ref{object.GroupVersionKind().Group, object.GetKind(), object.GetNamespace(), object.GetName()}
}

func (r ref) groupKind() schema.GroupKind { return schema.GroupKind{Group: r.Group, Kind: r.Kind} }

func (r ref) String() string {
	if r.Namespace == "" {
		return r.Kind + " " + r.Name
	}
	return r.Kind + " " + r.Namespace + "/" + r.Name
}

// field returns what is at path, not a copy of it, or nil.
func field(node any, path ...string) any {
	for _, key := range path {
		fields, _ := node.(map[string]any)
		node = fields[key]
	}
	return node
}

func text(node any, path ...string) string {
	value, _ := field(node, path...).(string)
	return value
}

// editable returns a copy of object whose top level, metadata and spec can be given other fields.
// Copying a large CustomResourceDefinition in depth would cost more than sending it.
func editable(object *unstructured.Unstructured) *unstructured.Unstructured {
	top := maps.Clone(object.Object)
	for _, key := range []string{"metadata", "spec"} {
		if fields, isMap := top[key].(map[string]any); isMap {
			top[key] = maps.Clone(fields)
		}
	}
	return &unstructured.Unstructured{Object: top}
}

// digest takes what came from JSON, which always encodes.
func digest(value any) string {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(value)
	return fmt.Sprintf("%x", hash.Sum(nil)[:10])
}

func (c *Cluster) client(at endpoint, namespace string) dynamic.ResourceInterface {
	return c.objects.Resource(at.resource).Namespace(namespace)
}

// get reads an object through the version that it was applied with or, since an upgrade may have
// removed that, any other. It returns nil when the object, or its whole kind, is gone.
func (c *Cluster) get(ctx context.Context, e entry) (*unstructured.Unstructured, error) {
	live, err := c.getAs(ctx, e.ref, e.Version)
	if !errors.Is(err, errNotServed) {
		return live, err
	}
	versions, err := c.kinds.versions(ctx, e.Group)
	for _, other := range versions {
		if live, err := c.getAs(ctx, e.ref, other.Version); !errors.Is(err, errNotServed) {
			return live, err
		}
	}
	return nil, err
}

func (c *Cluster) getAs(ctx context.Context, r ref, version string) (*unstructured.Unstructured, error) {
	kind := r.groupKind().WithVersion(version)
	at, err := c.kinds.lookup(ctx, kind)
	if err != nil {
		return nil, err
	}
	live, err := c.client(at, r.Namespace).Get(ctx, r.Name, metav1.GetOptions{})
	switch {
	case unserved(err):
		c.kinds.forget(kind)
		return nil, errNotServed
	case apierrors.IsNotFound(err):
		return nil, nil
	}
	return live, err
}
