// Package secretstore keeps a value that may be too large for one Secret in several, on a member.
package secretstore

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/names"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
)

const (
	dataKey         = "data"
	countAnnotation = "fleet.sluice.dev/pieces"

	maxPieceBytes = 900 << 10
	maxPieces     = 64
)

// Value says where one value is kept.
type Value struct {
	Member *member.Client
	Owner  member.Owner
	// Name begins those of the Secrets.
	Name string
	// Type has the version of the value's format.
	Type   corev1.SecretType
	Labels map[string]string
}

// SecretName is that of one piece. The value is whole if piece 0 exists.
func (v Value) SecretName(piece int) string { return fmt.Sprintf("%s-%d", v.Name, piece) }

// Load returns nil if the value is not stored, or not whole.
func (v Value) Load(ctx context.Context) (data []byte, _ error) {
	for piece, count := 0, 1; piece < min(count, maxPieces); piece++ {
		secret, err := v.Member.Core.Secrets(names.MemberNamespace).Get(ctx, v.SecretName(piece), metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
			return nil, nil
		case err != nil:
			return nil, err
		case secret.Type != v.Type:
			return nil, conditions.Problemf(fleetv1.ReasonInvalidInventory, "Secret %s/%s on the cluster is not of type %s; upgrade Sluice", secret.Namespace, secret.Name, v.Type)
		}
		count, _ = strconv.Atoi(secret.Annotations[countAnnotation])
		data = append(data, secret.Data[dataKey]...)
	}
	return data, nil
}

// Save writes the first piece last, so that a crash leaves nothing that Load would return.
func (v Value) Save(ctx context.Context, data []byte) error {
	secrets, pieces := v.Member.Core.Secrets(names.MemberNamespace), slices.Collect(slices.Chunk(data, maxPieceBytes))
	for i, piece := range slices.Backward(pieces) {
		secret := &corev1.Secret{Type: v.Type, Data: map[string][]byte{dataKey: piece}, ObjectMeta: metav1.ObjectMeta{
			Name: v.SecretName(i), Labels: v.Labels,
			Annotations: map[string]string{fleetv1.OwnerAnnotation: v.Owner.String(), countAnnotation: strconv.Itoa(len(pieces))},
		}}
		_, err := secrets.Create(ctx, secret, metav1.CreateOptions{})
		// A quota that is used up refuses even a Secret that exists.
		if apierrors.IsAlreadyExists(err) || apierrors.IsForbidden(err) {
			if _, updateErr := secrets.Update(ctx, secret, metav1.UpdateOptions{}); !apierrors.IsNotFound(updateErr) {
				err = updateErr
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
