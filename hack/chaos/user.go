package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

// user does what people do: it releases, approves and waits.
type user struct {
	*fleet

	random *rand.Rand

	mutex    sync.Mutex
	releases int
}

// releaseName names release n's run and its ConfigMap. Its snapshot has the index n.
func releaseName(n int) string { return fmt.Sprint("release-", n) }

func (u *user) current() string {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	return releaseName(u.releases)
}

func (u *user) releaseUntil(ctx context.Context, over <-chan struct{}) error {
	for {
		select {
		case <-over:
			return nil
		default:
		}
		brokenOn := ""
		if u.random.IntN(3) == 0 {
			brokenOn = pick(u.random, u.staying).Name
		}
		if _, err := u.release(ctx, brokenOn); err != nil {
			return err
		}
	}
}

// release ships a new version, which may be broken on one member, and returns its run once that has ended.
func (u *user) release(ctx context.Context, brokenOn string) (*fleetv1.UpdateRun, error) {
	run := &fleetv1.UpdateRun{ObjectMeta: named(releaseName(u.releases + 1)), Spec: fleetv1.UpdateRunSpec{PlacementName: app, Started: new(true)}}
	err := retry(ctx, func(ctx context.Context) error {
		if err := u.publish(ctx, u.releases+1, brokenOn); err != nil {
			return err
		}
		return client.IgnoreAlreadyExists(u.Hub.Client.Create(ctx, run.DeepCopy()))
	})
	if err != nil {
		return nil, err
	}
	u.mutex.Lock()
	u.releases++
	u.mutex.Unlock()

	// Approving both before and after the wait's end tests each gate as the only one that is closed.
	approvalDelay := upTo(u.random, 2*canaryWait)
	var asked time.Time
	err = retry(ctx, func(ctx context.Context) error {
		if err := u.Hub.Client.Get(ctx, client.ObjectKeyFromObject(run), run); err != nil {
			return err
		}
		if conditions.Get(run.Status.Conditions, fleetv1.StagedUpdateRunConditionSucceeded).IsPresent() {
			return nil
		}
		if request := u.openRequest(ctx, run); request != nil && asked.IsZero() {
			asked = time.Now()
		} else if request != nil && time.Since(asked) > approvalDelay {
			_ = u.Hub.Client.Patch(ctx, request, mergePatch(`{"spec":{"decision":"Approved"}}`)) // The next round tries again.
		}
		return fmt.Errorf("violation: run %s never ended; it is %s: %s", run.Name, run.Status.Phase, run.Status.Message)
	})
	fmt.Printf("%s %s: %s\n", run.Name, run.Status.Phase, conditions.Truncate(run.Status.Message, 120))
	return run, err
}

// publish breaks a release through a variable, which makes the image's name say so.
func (u *user) publish(ctx context.Context, version int, brokenOn string) error {
	for _, member := range u.staying {
		tag := "fine"
		if member.Name == brokenOn {
			tag = "broken"
		}
		if err := u.Hub.Client.Patch(ctx, &fleetv1.SyncTarget{ObjectMeta: named(member.Name)}, mergePatch(`{"spec":{"vars":{"tag":%q}}}`, tag)); err != nil {
			return err
		}
	}
	placement := &fleetv1.Placement{ObjectMeta: named(app)}
	_, err := controllerutil.CreateOrPatch(ctx, u.Hub.Client, placement, func() error {
		placement.Spec.StrategyName, placement.Spec.DeletionPolicy = app, fleetv1.DeletionPolicyDelete
		// The visitor has no such label.
		placement.Spec.TargetSelector.MatchExpressions = []fleetv1.LabelRequirement{{Key: "name", Operator: "Exists"}}
		placement.Spec.RevisionHistoryLimit = new(int32(1)) // So that trimming runs beside every rollback.
		placement.Spec.Sources = []fleetv1.Source{{Inline: fmt.Sprintf(workload, version, "${target.vars.tag}", 0)}}
		return nil
	})
	return err
}

func (u *user) openRequest(ctx context.Context, run *fleetv1.UpdateRun) *fleetv1.ApprovalRequest {
	list := &fleetv1.ApprovalRequestList{}
	err := u.Hub.Client.List(ctx, list, client.InNamespace(namespace), client.MatchingLabels{fleetv1.RunLabel: run.Name})
	if err != nil || len(list.Items) == 0 || list.Items[0].Spec.Decision != "" {
		return nil
	}
	return &list.Items[0]
}

func (u *user) setStarted(ctx context.Context, started bool) error {
	return retry(ctx, func(ctx context.Context) error {
		return u.Hub.Client.Patch(ctx, &fleetv1.UpdateRun{ObjectMeta: named(u.current())}, mergePatch(`{"spec":{"started":%t}}`, started))
	})
}

func mergePatch(format string, args ...any) client.Patch {
	return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))
}
