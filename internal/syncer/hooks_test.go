package syncer_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	apitypes "k8s.io/apimachinery/pkg/types"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/syncer/hooks"
	. "github.com/sluice-fleet/sluice/test/harness"
	"github.com/sluice-fleet/sluice/test/standin"
)

func hookJob(name, annotations string) string {
	return with(annotations, fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {name: %s},
  spec: {template: {spec: {restartPolicy: Never, containers: [{name: job, image: job}]}}}}`, name))
}

func endJob(name string, progress standin.Progress) {
	GinkgoHelper()
	Expect(standin.Report(ctx, server.Client, Get[batchv1.Job](ns, name), progress)).To(Succeed())
}

func endRollout(progress standin.Progress) {
	GinkgoHelper()
	awaitEvent(func() {
		Expect(standin.Report(ctx, server.Client, Get[appsv1.Deployment](ns, "web"), progress)).To(Succeed())
	})
}

func jobs() []string { return strings.Fields(jsonPath("jobs", ".items[*].metadata.name")) }

func migrationUID() apitypes.UID { return Get[batchv1.Job](ns, "migrate").UID }

func waitFor(text string) types.GomegaMatcher {
	isWait := func(err error) bool { return errors.As(err, new(*hooks.Wait)) }
	return And(Satisfy(isWait), MatchError(ContainSubstring(text)))
}

var _ = Describe("Waves", func() {
	release := []string{
		with("fleet.sluice.dev/wave: '1'", configMap("last", "a")), deployment("web:1"), with("argocd.argoproj.io/sync-wave: '-1'", configMap("first", "a")),
	}

	It("wait for the earlier ones to be healthy, also across a restart, but not when nothing changes", func() {
		Expect(apply(release...)).To(waitFor("wave 1"))
		connect()
		Expect(apply(release...)).To(waitFor("wave 1"))
		Expect(valueOf("first")).To(Equal("a"))
		Expect(hasConfigMap("last")).To(BeFalse())
		endRollout(standin.Done)
		Expect(apply(release...)).To(Succeed())
		Expect(valueOf("last")).To(Equal("a"))

		endRollout(standin.Starting)
		run = "second"
		Expect(apply(release...)).To(Succeed())
	})

	It("stop at one that fails", func() {
		Expect(apply(release...)).To(waitFor("wave 1"))
		endRollout(standin.Failed)
		Expect(apply(release...)).To(beProblem(fleetv1.ReasonObjectFailed))
		Expect(hasConfigMap("last")).To(BeFalse())
	})
})

var _ = Describe("Hooks", func() {
	migrate := hookJob("migrate", "helm.sh/hook: pre-upgrade")
	// next begins a run that has its own content.
	next := func(value string, others ...string) func() error {
		run = apitypes.UID(value)
		return func() error { return apply(append(others, configMap("settings", value))...) }
	}

	It("run by weight, before the objects and after their health, and never for a test", func() {
		release := next("a", deployment("web:1"), hookJob("test", "helm.sh/hook: test"), hookJob("post", "argocd.argoproj.io/hook: PostSync"),
			hookJob("b-first", "helm.sh/hook: pre-install, helm.sh/hook-weight: '-5'"), hookJob("a-second", "helm.sh/hook: pre-install"))
		for _, name := range []string{"b-first", "a-second"} {
			Expect(release()).To(waitFor(name))
			Expect(hasConfigMap("settings")).To(BeFalse())
			endJob(name, standin.Done)
		}
		Expect(release()).To(waitFor("post-install hooks wait for the objects"))
		Expect(jobs()).To(ConsistOf("a-second", "b-first"))
		endRollout(standin.Done)
		Expect(release()).To(waitFor("Job " + ns.Name + "/post"))
		endJob("post", standin.Done)
		Expect(release()).To(Succeed())
		Expect(jobs()).To(ConsistOf("a-second", "b-first", "post"))
	})

	It("leave the objects alone if they fail, and run again only in a new run", func() {
		Expect(next("a", migrate)()).To(Succeed())
		release := next("b", migrate)
		Expect(release()).To(waitFor("migrate"))
		failed := migrationUID()
		endJob("migrate", standin.Failed)
		Expect(release()).To(beProblem(fleetv1.ReasonHookFailed))
		connect()
		Expect(release()).To(beProblem(fleetv1.ReasonHookFailed))
		Expect(valueOf("settings")).To(Equal("a"))
		Expect(migrationUID()).To(Equal(failed))

		run = "retry"
		Expect(release()).To(waitFor("migrate"))
		Expect(migrationUID()).NotTo(Equal(failed))
		endJob("migrate", standin.Done)
		Expect(release()).To(Succeed())
		Expect(valueOf("settings")).To(Equal("b"))
	})

	It("run once, whichever write a syncer dies before", func() {
		once := hookJob("migrate", "helm.sh/hook: pre-upgrade, helm.sh/hook-delete-policy: hook-succeeded")
		Expect(next("first", once)()).To(Succeed())
		var wasCut atomic.Bool
		for writes := int32(0); writes == 0 || wasCut.Load(); writes++ {
			release, seen := next(fmt.Sprint("v", writes), once), map[apitypes.UID]bool{}
			connect()
			wasCut.Store(false)
			spy.refuse.Store(new(func(request *http.Request) bool {
				if request.Method != http.MethodGet && spy.writes.Load() >= writes {
					wasCut.Store(true)
				}
				return wasCut.Load()
			}))
			Eventually(func() error {
				err := release()
				if wasCut.Load() {
					connect()
				}
				if len(jobs()) > 0 {
					seen[migrationUID()] = true
					endJob("migrate", standin.Done)
				}
				return err
			}).Should(Succeed())
			Expect(seen).To(HaveLen(1), "cut after %d writes", writes)
			Expect(jobs()).To(BeEmpty())
		}
	})

	It("get their TTL only once their end is recorded, and are no drift when they are gone", func() {
		expiring := strings.Replace(hookJob("seed", "helm.sh/hook: pre-install"), "spec: {template", "spec: {ttlSecondsAfterFinished: 0, template", 1)
		release := next("a", expiring)
		Expect(release()).To(waitFor("seed"))
		Expect(Get[batchv1.Job](ns, "seed").Spec.TTLSecondsAfterFinished).To(BeNil())
		endJob("seed", standin.Done)
		Expect(release()).To(Succeed())
		Expect(Get[batchv1.Job](ns, "seed").Spec.TTLSecondsAfterFinished).To(HaveValue(BeZero()))
		ns.Kubectl(ctx, "delete", "job/seed")
		connect()
		Expect(correctDrift()).To(haveReason(fleetv1.ReasonNoDrift))
		run = "second"
		Expect(release()).To(Succeed())
		Expect(jobs()).To(BeEmpty())
	})

	It("run before and after a removal, which takes them along", func() {
		Expect(next("a", hookJob("drain", "helm.sh/hook: pre-delete"), hookJob("sweep", "helm.sh/hook: post-delete"))()).To(Succeed())
		remove := func() error { return cluster.Remove(ctx, requests[shop]) }
		Expect(remove()).To(waitFor("pre-delete hook"))
		Expect(hasConfigMap("settings")).To(BeTrue())
		endJob("drain", standin.Done)
		Eventually(remove).Should(waitFor("post-delete hook"))
		Expect(hasConfigMap("settings")).To(BeFalse())
		endJob("sweep", standin.Done)
		Eventually(remove).Should(Succeed())
		Expect(jobs()).To(BeEmpty())
	})

	It("that an earlier Sluice applied as ordinary objects do not run again", func() {
		ignoresHooks = true
		Expect(next("a", migrate)()).To(Succeed())
		endJob("migrate", standin.Done)
		before := migrationUID()
		ignoresHooks = false
		Expect(next("b", migrate)()).To(Succeed())
		Expect(migrationUID()).To(Equal(before))
		Expect(next("c", migrate)()).To(waitFor("migrate"))
		Expect(migrationUID()).NotTo(Equal(before))
	})
})
