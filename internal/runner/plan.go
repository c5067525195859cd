package runner

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/gzipped"
	"github.com/sluice-fleet/sluice/internal/runner/state"
)

const maxListedChanges = 200

// notFound returns the resources of the state that the plan's refresh has dropped.
func notFound(plan *tfjson.Plan, before state.Tofu) []string {
	missing := maps.Clone(before.IDs)
	for _, resource := range plan.ResourceChanges {
		if resource.Change.Before != nil && resource.DeposedKey == "" {
			delete(missing, cmp.Or(resource.PreviousAddress, resource.Address))
		}
	}
	return slices.Sorted(maps.Keys(missing))
}

// summarize describes a plan without its values, and lists the lost resources as forgotten. The id
// covers the state's revision too, so that an approval cannot be used twice.
func summarize(plan *tfjson.Plan, lost []string, request state.Request, revision string) (*infrav1.Plan, error) {
	id := sha256.New()
	encoder := json.NewEncoder(id)
	err := encoder.Encode(append([]string{request.Inputs, revision}, lost...))
	var changes []infrav1.PlannedChange
	counts := map[infrav1.ChangeAction]int{}
	for _, address := range lost {
		changes = append(changes, infrav1.PlannedChange{Address: address, Action: infrav1.ChangeForget})
	}
	for _, resource := range plan.ResourceChanges {
		if action := actionOf(resource); action != "" {
			change := infrav1.PlannedChange{Address: resource.Address, Action: action}
			if action == infrav1.ChangeUpdate || action == infrav1.ChangeReplace {
				change.Attributes = changedAttributes(resource.Change)
			}
			changes, err = append(changes, change), errors.Join(err, encoder.Encode(resource))
			counts[action]++
		}
	}
	slices.SortStableFunc(changes, func(a, b infrav1.PlannedChange) int {
		return cmp.Compare(state.RiskOf(b.Action), state.RiskOf(a.Action))
	})
	var parts []string
	for _, action := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d to %s", counts[action], strings.ToLower(string(action))))
	}
	if len(lost) > 0 && request.WithoutRefresh {
		parts = append(parts, "and without a refresh it is not known that the changed credentials can find them (is it the right account?)")
	} else if len(lost) > 0 {
		parts = append(parts, fmt.Sprintf("%d to forget that the changed credentials cannot find (is it the right account?)", len(lost)))
	}
	return &infrav1.Plan{
		// The letter keeps YAML from reading an id as a number.
		ID: fmt.Sprintf("p%x", id.Sum(nil)[:8]), Summary: strings.Join(parts, ", "), Changes: changes[:min(len(changes), maxListedChanges)],
	}, err
}

// actionOf returns "" for a change that touches no resource.
func actionOf(resource *tfjson.ResourceChange) infrav1.ChangeAction {
	switch actions := resource.Change.Actions; {
	case resource.Mode == "ephemeral": // It is opened for each command, and leaves nothing.
		return ""
	case resource.Change.Importing != nil && actions.NoOp():
		return infrav1.ChangeImport
	case actions.NoOp(), actions.Read():
		return ""
	case actions.Create():
		return infrav1.ChangeCreate
	case actions.Update():
		return infrav1.ChangeUpdate
	case actions.Delete():
		return infrav1.ChangeDelete
	case actions.Forget():
		return infrav1.ChangeForget
	}
	// An action that a later OpenTofu adds also lands here, and needs approval.
	return infrav1.ChangeReplace
}

func changedAttributes(change *tfjson.Change) (names []string) {
	before, _ := change.Before.(map[string]any)
	after, _ := change.After.(map[string]any)
	for name, value := range after { // It lacks what the provider has yet to compute.
		if !reflect.DeepEqual(before[name], value) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// checkRoom refuses a plan whose state would not fit, while nothing has been changed yet. It
// cannot know the values that providers will add, so it leaves a tenth free for them.
func checkRoom(plan *tfjson.Plan, size int) error {
	var before, after []any
	for _, resource := range plan.ResourceChanges {
		if actionOf(resource) != "" {
			before, after = append(before, resource.Change.Before), append(after, resource.Change.After)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(plan.OutputChanges)) {
		before, after = append(before, plan.OutputChanges[name].Before), append(after, plan.OutputChanges[name].After)
	}
	old, oldErr := json.Marshal(before)
	planned, plannedErr := json.Marshal(after)
	if err := errors.Join(oldErr, plannedErr); err != nil {
		return err
	}
	if growth := len(gzipped.Compress(planned)) - len(gzipped.Compress(old)); growth > 0 && size+growth > state.MaxBytes/10*9 {
		return fmt.Errorf("nothing was changed, because the state would grow to about %d KiB, and a Secret has room for %d; split the module",
			(size+growth)>>10, state.MaxBytes>>10)
	}
	return nil
}
