package updaterun_test

import (
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/test/controlplane"
	. "github.com/sluice-fleet/sluice/test/harness"
)

// widenCRD installs a CRD as a later release might have it. replacements are pairs of old and new text.
func widenCRD(plural string, replacements ...string) {
	GinkgoHelper()
	text, err := os.ReadFile(filepath.Join(controlplane.Root(), "config", "crd", "bases", "fleet.sluice.dev_"+plural+".yaml"))
	Expect(err).NotTo(HaveOccurred())
	widened := strings.NewReplacer(replacements...).Replace(string(text))
	Expect(hub.Kubectl(ctx, widened, "apply", "--server-side", "-f", "-")).Error().NotTo(HaveOccurred())
	DeferCleanup(func() { Expect(hub.InstallSluice(ctx)).To(Succeed()) })
}

var _ = DescribeTable("With CRDs that are newer than the manager, a run stays Pending until it no longer needs",
	func(edit func(undo bool) (client.Object, string), reason, named string) {
		widenCRD("updatestrategies", "- TimedWait\n", "- Webhook\n", "- Halt\n", "- Halt\n                - Retry\n")
		widenCRD("placements", "has(self.chart)].exists_one(", "has(self.chart), true].exists(",
			"                    inline:\n", "                    bucket: {type: string}\n                    inline:\n")
		givenFleet(1, "a")
		givenRelease("a")
		object, patch := edit(false)
		// The API server takes a moment to use a new schema, and until then drops or refuses the field.
		Eventually(func() error {
			return hub.Client.Patch(ctx, object, client.RawPatch(types.JSONPatchType, []byte(patch)), client.FieldValidation("Strict"))
		}).Should(Succeed())

		r := run("two").create().start()
		r.stays(fleetv1.RunPending)
		Expect(r.get()).To(HaveCondition(initialized, "False", reason, named))
		Expect(deliveries()).To(Equal(writes{"a": 1}))
		Expect(ns.Exists(&fleetv1.ResourceSnapshot{ObjectMeta: ns.Meta("shop-2")})()).To(BeFalse())

		object, patch = edit(true)
		Expect(hub.Client.Patch(ctx, object, client.RawPatch(types.JSONPatchType, []byte(patch)))).To(Succeed())
		r.delivered("a")
	},
	Entry("an unknown task type", adding(strategy, "/spec/stages/0/afterStageTasks", `[{"type": "Webhook"}]`), fleetv1.ReasonUnknownTaskType, "Webhook"),
	Entry("an unknown policy", adding(strategy, "/spec/onFailure", `"Retry"`), fleetv1.ReasonUnknownPolicy, "Retry"),
	Entry("an unknown kind of source", adding(placement, "/spec/sources/1", `{"bucket": "releases"}`), fleetv1.ReasonUnknownSourceKind, "sources[1]"),
)

func strategy() *fleetv1.UpdateStrategy {
	return &fleetv1.UpdateStrategy{ObjectMeta: ns.Meta("stages")}
}

// adding returns an edit: an object, and the JSON patch that adds a value to it or removes that again.
func adding[T client.Object](object func() T, path, value string) func(undo bool) (client.Object, string) {
	return func(undo bool) (client.Object, string) {
		if undo {
			return object(), `[{"op": "remove", "path": "` + path + `"}]`
		}
		return object(), `[{"op": "add", "path": "` + path + `", "value": ` + value + `}]`
	}
}
