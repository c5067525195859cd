// Package keys has the keys that snapshots are encrypted with, and the Secrets that store them.
package keys

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/kubeapi"
	"github.com/sluice-fleet/sluice/internal/names"
)

const (
	// Size is that of every Key.
	Size = 32

	secretType corev1.SecretType = "fleet.sluice.dev/key.v1"

	secretKey = "key"
)

// ErrWrongKey means that some data was encrypted with another key, or has been changed.
var ErrWrongKey = errors.New("the key does not decrypt it")

// Key is random bytes. Use it for one purpose, and Derive others.
type Key [Size]byte

// Sum returns the HMAC-SHA256 of text.
func (k Key) Sum(text string) []byte {
	mac := hmac.New(sha256.New, k[:])
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

// Derive returns a key that says nothing of k, or of the keys for other purposes.
func (k Key) Derive(purpose string) Key {
	derived, _ := hkdf.Expand(sha256.New, k[:], purpose, Size) // It fails only for other sizes.
	return Key(derived)
}

// ID identifies k in public.
func (k Key) ID() string {
	id := k.Derive("id")
	return hex.EncodeToString(id[:8])
}

// Encrypt uses AES-256-GCM, with a random nonce at the start of the result.
func (k Key) Encrypt(plain []byte) []byte { return k.gcm().Seal(nil, nil, plain, nil) }

// Decrypt is the inverse of Encrypt.
func (k Key) Decrypt(encrypted []byte) ([]byte, error) {
	plain, err := k.gcm().Open(nil, nil, encrypted, nil)
	if err != nil {
		return nil, ErrWrongKey
	}
	return plain, nil
}

func (k Key) gcm() cipher.AEAD {
	// These fail only for another size of key, and another cipher.
	block, _ := aes.NewCipher(k[:])
	gcm, _ := cipher.NewGCMWithRandomNonce(block)
	return gcm
}

// Ref names the Secret of a key.
type Ref struct {
	client.ObjectKey
	// label and owner say whose it is.
	label, owner string
}

// OfPlacement names the key that a Placement's snapshots are encrypted under. Only the manager reads it.
func OfPlacement(namespace, placement string) Ref {
	return Ref{client.ObjectKey{Namespace: namespace, Name: names.PlacementKey(placement)}, fleetv1.PlacementLabel, placement}
}

// OfTarget names the key that a SyncTarget's syncer shares with the manager.
func OfTarget(namespace, target string) Ref {
	return Ref{client.ObjectKey{Namespace: namespace, Name: names.TargetKey(target)}, fleetv1.TargetLabel, target}
}

// Get reads a key. It is a [conditions.Problem] if there is none.
func Get(ctx context.Context, hub client.Reader, ref Ref) (Key, error) {
	secret := &corev1.Secret{}
	if err := kubeapi.GetRequired(ctx, hub, ref.ObjectKey, secret, fleetv1.ReasonKeyNotFound); err != nil {
		return Key{}, err
	}
	if !isKey(secret) || len(secret.Data[secretKey]) != Size {
		return Key{}, conditions.Problemf(fleetv1.ReasonKeyNotFound, "Secret %s is not a key of Sluice's; delete it", ref.Name)
	}
	return Key(secret.Data[secretKey]), nil
}

func isKey(secret *corev1.Secret) bool { return secret.Type == secretType }

// Ensure is like Get, but creates a missing key. Its Secret gets no owner: a foreground deletion
// would collect it while a syncer still needs it to uninstall.
func Ensure(ctx context.Context, live client.Reader, writer client.Writer, ref Ref) (Key, error) {
	key, err := Get(ctx, live, ref)
	if !conditions.IsProblem(err) {
		return key, err
	}
	rand.Read(key[:])
	err = writer.Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: ref.Namespace, Name: ref.Name, Labels: map[string]string{ref.label: ref.owner}},
		Type:       secretType, Immutable: new(true), Data: map[string][]byte{secretKey: key[:]},
	})
	if apierrors.IsAlreadyExists(err) {
		return Get(ctx, live, ref)
	} else if err != nil {
		return Key{}, fmt.Errorf("creating Secret %s: %w", ref.Name, err)
	}
	return key, nil
}

// Delete deletes a key, if there is one.
func Delete(ctx context.Context, live client.Reader, writer client.Writer, ref Ref) error {
	secret := &corev1.Secret{}
	err := live.Get(ctx, ref.ObjectKey, secret)
	if err == nil && isKey(secret) {
		err = writer.Delete(ctx, secret, client.Preconditions{UID: &secret.UID})
	}
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting Secret %s: %w", ref.Name, err)
	}
	return nil
}
