package offline

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/sluice-fleet/sluice/internal/heartbeat"
	"github.com/sluice-fleet/sluice/internal/names"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
	"github.com/sluice-fleet/sluice/internal/syncerpod"
)

// CheckInterval is how often a syncer in Pull mode renews its Lease on the member, and reads its Claim. It stops
// within a [heartbeat.Term] of that if it cannot. Syncers of other releases count on this value.
const CheckInterval = 10 * time.Second

const (
	versionKey  = "version"
	intervalKey = "heartbeatInterval"
	revokedKey  = "revoked"
)

// Claim is a ConfigMap that exists while a target's syncer in Pull mode may act on a member. Such a syncer
// goes on without the hub, so the hub's Lease cannot keep it apart from one in Push mode. That one revokes the Claim instead.
type Claim struct {
	Member *member.Client
	Target client.ObjectKey
}

// ClaimState is what a Claim says.
type ClaimState struct {
	// IsValid is false for a Claim that is missing or revoked.
	IsValid bool
	// HeartbeatInterval is the hub's when it was last reached, or 0.
	HeartbeatInterval time.Duration
}

// Get reads the Claim.
func (c Claim) Get(ctx context.Context) (ClaimState, error) {
	stored, err := c.configMaps().Get(ctx, c.name(), metav1.GetOptions{})
	if err != nil {
		return ClaimState{}, c.explain(client.IgnoreNotFound(err))
	}
	interval, _ := time.ParseDuration(stored.Data[intervalKey]) // 0 says that there is none.
	return ClaimState{IsValid: stored.Data[revokedKey] == "", HeartbeatInterval: interval}, nil
}

// Ensure creates the Claim, or updates its interval. One that is revoked stays so.
func (c Claim) Ensure(ctx context.Context, heartbeatInterval time.Duration) error {
	stored, err := c.configMaps().Get(ctx, c.name(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		_, err = c.configMaps().Create(ctx, &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Name: c.name(), Labels: syncerpod.PullLabels(c.Target)},
			Data:       map[string]string{versionKey: "1", intervalKey: heartbeatInterval.String()},
		}, metav1.CreateOptions{})
	} else if err == nil {
		err = c.set(ctx, stored, intervalKey, heartbeatInterval.String())
	}
	return c.explain(err)
}

// Delete says that the syncer in Pull mode has stopped acting.
func (c Claim) Delete(ctx context.Context) error {
	return c.explain(client.IgnoreNotFound(c.configMaps().Delete(ctx, c.name(), metav1.DeleteOptions{})))
}

// Revoke returns once no syncer in Pull mode acts for the target.
func (c Claim) Revoke(ctx context.Context) error {
	stored, err := c.configMaps().Get(ctx, c.name(), metav1.GetOptions{})
	// Credentials that may not read it cannot keep an inventory either, and so apply nothing.
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return nil
	} else if err == nil {
		err = c.set(ctx, stored, revokedKey, "true")
	}
	if err != nil {
		return c.explain(err)
	}
	log.FromContext(ctx).Info("Waiting for the syncer on the cluster to stop")
	err = wait.PollUntilContextTimeout(ctx, time.Second, heartbeat.Term(CheckInterval), false, func(ctx context.Context) (bool, error) {
		_, err := c.configMaps().Get(ctx, c.name(), metav1.GetOptions{})
		return apierrors.IsNotFound(err), nil
	})
	if err == nil || ctx.Err() != nil {
		return err
	}
	return c.Delete(ctx)
}

func (c Claim) set(ctx context.Context, stored *corev1.ConfigMap, key, value string) error {
	if stored.Data[key] == value {
		return nil
	}
	stored.Data = labels.Merge(stored.Data, labels.Set{key: value})
	_, err := c.configMaps().Update(ctx, stored, metav1.UpdateOptions{})
	return err
}

func (c Claim) name() string { return names.PullSyncer(c.Target.Namespace, c.Target.Name) }

func (c Claim) configMaps() coreclient.ConfigMapInterface {
	return c.Member.Core.ConfigMaps(names.MemberNamespace)
}

func (c Claim) explain(err error) error {
	if err != nil {
		return fmt.Errorf("ConfigMap %s/%s: %w", names.MemberNamespace, c.name(), err)
	}
	return nil
}
