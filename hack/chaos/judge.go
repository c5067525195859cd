package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
)

// judge replays the hub's history and then each member's, one write at a time. It uses none of Sluice's decisions.
type judge struct {
	// commits has the Placements' versions at each.
	commits map[string]map[string]int

	at         string
	violations []error
	counts     struct{ writes, admissions, stops, checks, hooks int }

	runs       map[types.UID]*fleetv1.UpdateRun
	deliveries map[string]*fleetv1.Delivery
	freezes    []fleetv1.Freeze
	// versions are by digest.
	versions map[string]int
	// approved has the names of runs, and checked what has passed a check on the canary.
	approved sets.Set[string]
	checked  sets.Set[content]
	// admitted is when a run last began a cluster.
	admitted map[admission]time.Time
	// deadlines has all that was ever delivered, and until when.
	deadlines map[content]time.Time
	healthy   sets.Set[content]
	written   sets.Set[admission]
	// good is the last version of app that was healthy on each member, and earlier what it was before a run.
	good    map[string]int
	earlier map[admission]int
}

// content is one version of a Placement on one member.
type content struct {
	placement string
	version   int
	member    string
}

func (c content) String() string { return fmt.Sprintf("%s %d on %s", c.placement, c.version, c.member) }

func (c content) onCanary() content { return content{c.placement, c.version, canary} }

type admission struct{ run, member string }

func newJudge(commits map[string]map[string]int) *judge {
	return &judge{
		commits: commits, runs: map[types.UID]*fleetv1.UpdateRun{}, deliveries: map[string]*fleetv1.Delivery{}, versions: map[string]int{},
		approved: sets.New[string](), checked: sets.New[content](), admitted: map[admission]time.Time{}, deadlines: map[content]time.Time{},
		healthy: sets.New[content](), written: sets.New[admission](), good: map[string]int{}, earlier: map[admission]int{},
	}
}

// replay returns a summary, and every violation as an error.
func (j *judge) replay(ctx context.Context, f *fleet) (string, error) {
	for _, cluster := range f.clusters() {
		writes, err := f.histories[cluster.Name].end(ctx)
		if err != nil {
			return "", err
		}
		j.counts.writes += len(writes)
		member := newMemberJudge(j, cluster.Name)
		for i := range writes {
			w := &writes[i]
			j.at = fmt.Sprintf("%s, revision %d, %s", cluster.Name, w.KV.Revision, w.seen.Format("15:04:05.000"))
			if cluster != f.Hub {
				err = member.onWrite(w)
			} else {
				err = errors.Join(decode(w, "updateruns", j.onRun), decode(w, "deliveries", j.onDelivery), decode(w, "approvalrequests", j.onRequest),
					decode(w, "checks", j.onCheck), decode(w, "updatewindows", j.onWindow))
			}
			if err != nil {
				return "", fmt.Errorf("decoding %s: %w", w.KV.Key, err)
			}
		}
	}
	n := j.counts
	j.require(min(n.admissions, n.checks, n.hooks) > 0, "the history lacks admissions, checks or hooks, so too little was checked")
	return fmt.Sprintf("Checked %d writes: %d runs, %d admissions, %d stops, %d checks, %d hooks, %d violations.",
		n.writes, len(j.runs), n.admissions, n.stops, n.checks, n.hooks, len(j.violations)), errors.Join(j.violations...)
}

func decode[T any](w *write, resource string, on func(*T)) error {
	if in, _, _ := w.key(resource); in != namespace || w.Type == deleted {
		return nil
	}
	object := new(T)
	err := json.Unmarshal(w.KV.Value, object)
	if err == nil {
		on(object)
	}
	return err
}

func (j *judge) require(ok bool, format string, args ...any) {
	if !ok {
		j.violations = append(j.violations, fmt.Errorf("violation at %s: %s", j.at, fmt.Sprintf(format, args...)))
	}
}
