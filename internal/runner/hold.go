package runner

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/gzipped"
	"github.com/sluice-fleet/sluice/internal/runner/state"
)

// A held plan must fit in the room that the state leaves in its Secret.
const (
	maxTextBytes, maxCompressedTextBytes = 128 << 10, 12 << 10
	maxDigests                           = 500
)

// hold returns the result for a plan that needs approval.
func (r *runner) hold(ctx context.Context, tofu *tofu, plan *tfjson.Plan, summary *infrav1.Plan) (state.Result, error) {
	text, err := tofu.planText(ctx)
	if err != nil {
		return state.Result{}, err
	}
	if output := plan.OutputChanges[state.KubeconfigOutput]; output != nil {
		before, _ := output.Before.(string)
		after, _ := output.After.(string)
		if r.secrets.Add(before, after); len(after) <= maxCompressedTextBytes {
			r.kubeconfig = after
		}
	}
	for _, resource := range slices.Concat(plan.ResourceDrift, plan.ResourceChanges) {
		addSecrets(&r.secrets, resource.Change)
	}
	for _, output := range plan.OutputChanges {
		addSecrets(&r.secrets, output)
	}
	text = mask(text, &r.secrets)
	fmt.Fprintf(os.Stdout, "%s\nPlan %s is held for approval.\n", text, summary.ID)
	summary.Text = fit(text)

	result := state.Result{PendingPlan: summary, PlanDigests: digestsOf(plan)}
	if last := r.last; last != nil && last.PendingPlan != nil && last.PendingPlan.ID == r.run.ApprovedPlan {
		result.ChangedSinceApproval = differences(last.PlanDigests, result.PlanDigests)
	}
	return result, nil
}

// fit cuts a text between lines.
func fit(text string) string {
	shown := text
	for len(shown) > maxTextBytes || len(gzipped.Compress([]byte(shown))) > maxCompressedTextBytes {
		shown = shown[:strings.LastIndexByte(shown[:min(maxTextBytes, len(shown)*3/4)], '\n')+1]
	}
	if cut := strings.Count(text[len(shown):], "\n"); cut > 0 {
		return fmt.Sprintf("%s... and %d more lines, which the Job's log has\n", shown, cut)
	}
	return shown
}

// digestsOf has a digest for each resource that changes, and for each attribute that it changes.
func digestsOf(plan *tfjson.Plan) map[string]string {
	digests := map[string]string{}
	add := func(address string, values ...any) {
		if encoded, _ := json.Marshal(values); len(digests) < maxDigests { // They were decoded from JSON.
			sum := sha256.Sum256(encoded)
			digests[address] = fmt.Sprintf("%x", sum[:4])
		}
	}
	for _, resource := range plan.ResourceChanges {
		if actionOf(resource) != "" {
			before, _ := resource.Change.Before.(map[string]any)
			after, _ := resource.Change.After.(map[string]any)
			add(resource.Address, resource)
			for _, name := range changedAttributes(resource.Change) {
				add(resource.Address+"."+name, before[name], after[name])
			}
		}
	}
	return digests
}

// differences names attributes, and a resource only if none of its attributes differs.
func differences(approved, current map[string]string) (addresses []string) {
	const most = 20
	all := maps.Clone(current)
	maps.Copy(all, approved)
	for _, address := range slices.Backward(slices.Sorted(maps.Keys(all))) {
		if approved[address] != current[address] && !slices.ContainsFunc(addresses, func(other string) bool { return strings.HasPrefix(other, address+".") }) {
			addresses = append(addresses, address)
		}
	}
	if slices.Reverse(addresses); len(addresses) == 0 {
		return []string{"its inputs, or the state"}
	}
	return addresses[:min(len(addresses), most)]
}
