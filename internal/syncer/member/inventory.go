package member

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/names"
)

const (
	// InventoryNamespace holds, on the member, one ConfigMap per Placement. Kept there, the list
	// survives the loss of the hub, and costs the hub nothing.
	InventoryNamespace = "sluice-inventory"

	inventoryKey     = "inventory.json"
	inventoryVersion = 1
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

func (r ref) key() client.ObjectKey { return client.ObjectKey{Namespace: r.Namespace, Name: r.Name} }

func (r ref) String() string {
	if r.Namespace == "" {
		return r.Kind + " " + r.Name
	}
	return r.Kind + " " + r.Namespace + "/" + r.Name
}

// entry is an object that may be on the member. The fields after Version are set once an apply has returned.
type entry struct {
	ref

	Version string    `json:"version"`
	UID     types.UID `json:"uid,omitempty"`
	// OwnedFields is a digest of the names of the fields that Sluice owned after that apply.
	OwnedFields string `json:"ownedFields,omitempty"`
	// Generation tells a lagging watch from a current one. A new process has no lagging watch.
	Generation int64 `json:"-"`
	// FailedBefore says that a failure is not news, since the object showed one before that apply.
	FailedBefore bool `json:"failedBefore,omitempty"`
}

// inventory lists a Placement's objects, in the order of their first apply.
type inventory struct {
	Version int `json:"version"`
	// Target is the SyncTarget that applied last. Two can name one cluster, as during a rename.
	Target  string  `json:"target"`
	Objects []entry `json:"objects"`

	stored corev1.ConfigMap
}

func (inv *inventory) find(r ref) *entry {
	if i := slices.IndexFunc(inv.Objects, func(e entry) bool { return e.ref == r }); i >= 0 {
		return &inv.Objects[i]
	}
	return nil
}

func (inv *inventory) set(e entry) {
	if existing := inv.find(e.ref); existing != nil {
		*existing = e
	} else {
		inv.Objects = append(inv.Objects, e)
	}
}

// loadInventory returns an empty inventory when none is stored.
func (c *Cluster) loadInventory(ctx context.Context, owner Owner) (*inventory, error) {
	key := client.ObjectKey{Namespace: InventoryNamespace, Name: names.Inventory(owner.Namespace, owner.Name)}
	inv := &inventory{}
	if err := c.client.Get(ctx, key, &inv.stored); apierrors.IsNotFound(err) {
		inv.Version = inventoryVersion
		inv.stored.ObjectMeta = metav1.ObjectMeta{
			Namespace: key.Namespace, Name: key.Name, Annotations: map[string]string{fleetv1.OwnerAnnotation: owner.String()},
		}
		return inv, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading the inventory: %w", err)
	}
	return inv, inv.decode()
}

func (inv *inventory) decode() error {
	if err := json.Unmarshal([]byte(inv.stored.Data[inventoryKey]), inv); err != nil || inv.Version != inventoryVersion {
		return conditions.Problemf(fleetv1.ReasonInvalidInventory,
			"ConfigMap %s/%s on the cluster is not an inventory of version %d; upgrade Sluice, or delete it to start afresh",
			InventoryNamespace, inv.stored.Name, inventoryVersion)
	}
	return nil
}

// otherInventories returns the objects of every Placement but one.
func (c *Cluster) otherInventories(ctx context.Context, except Owner) ([]entry, error) {
	list := &corev1.ConfigMapList{}
	if err := c.client.List(ctx, list, client.InNamespace(InventoryNamespace)); err != nil {
		return nil, fmt.Errorf("listing the inventories: %w", err)
	}
	var entries []entry
	for _, stored := range list.Items {
		if owner := stored.Annotations[fleetv1.OwnerAnnotation]; owner != "" && owner != except.String() {
			inv := &inventory{stored: stored}
			if err := inv.decode(); err != nil {
				return nil, err
			}
			entries = append(entries, inv.Objects...)
		}
	}
	return entries, nil
}

// saveInventory writes only a change, and deletes an inventory that has become empty.
func (c *Cluster) saveInventory(ctx context.Context, inv *inventory) error {
	encoded, err := json.Marshal(inv)
	if err != nil {
		return err
	}
	exists, changed := inv.stored.ResourceVersion != "", inv.stored.Data[inventoryKey] != string(encoded)
	inv.stored.Data = map[string]string{inventoryKey: string(encoded)}
	switch {
	case len(inv.Objects) == 0:
		if exists {
			err = client.IgnoreNotFound(c.client.Delete(ctx, &inv.stored))
		}
	case !exists:
		if err = c.ensureNamespace(ctx, InventoryNamespace); err == nil {
			err = c.client.Create(ctx, &inv.stored)
		}
	case changed:
		err = c.client.Update(ctx, &inv.stored)
	}
	if err != nil {
		return fmt.Errorf("writing the inventory: %w", err)
	}
	return nil
}

// ensureNamespace goes on when it may not look: narrow credentials come with their namespaces made.
func (c *Cluster) ensureNamespace(ctx context.Context, name string) error {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	err := c.client.Get(ctx, client.ObjectKeyFromObject(namespace), namespace)
	if apierrors.IsForbidden(err) {
		return nil
	}
	if apierrors.IsNotFound(err) {
		err = client.IgnoreAlreadyExists(c.client.Create(ctx, namespace))
	}
	if err != nil {
		return fmt.Errorf("creating Namespace %s: %w", name, err)
	}
	return nil
}
