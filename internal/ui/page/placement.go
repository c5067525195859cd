package page

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/dependency"
	"github.com/sluice-fleet/sluice/internal/runview"
)

const maxHistory = 50

// placementView has no way to a Placement's spec as a whole, since inline manifests and values may be secret.
type placementView struct {
	At       Location
	UpToDate conditions.State
	Status   fleetv1.PlacementStatus
	Facts    []fact
	Toolbar  toolbar

	IsSuspended bool

	Summary runview.Summary
	Sources []source
	// SourcesReady is absent without a remote source.
	SourcesReady    conditions.State
	Needs, NeededBy []relative
}

type fact struct{ Name, Value string }

type source struct {
	Kind, Where, Wanted string
	fleetv1.SourceRevision
}

type relative struct {
	Name, Link string
	State      conditions.Reason
}

type historyRow struct {
	runRow

	HeldBy int
	Notes  []string
}

func (d *drawing) placement() {
	placement := find(d.Placements, d.Name)
	if placement == nil {
		d.notFound("Placement")
		return
	}
	deliveries := d.deliveriesOf(d.Name)
	history, spec := d.history(placement), &placement.Spec
	fleet := runview.NewFleet(d.Targets, []fleetv1.Placement{*placement}, deliveries, history.Runs)
	v := placementView{
		At: d.Location, UpToDate: runview.UpToDate(placement), Status: placement.Status, IsSuspended: spec.Suspend, Summary: runview.Summarize(fleet.Rows, 0),
		Sources: sourcesOf(placement), SourcesReady: conditions.Get(placement.Status.Conditions, fleetv1.PlacementConditionSourcesReady),
		Facts: []fact{
			{"Clusters", selectorOf(placement)}, {"Default namespace", spec.DefaultNamespace}, {"Strategy", spec.StrategyName},
			{"Run policy", string(spec.RunPolicy)}, {"Drift policy", string(spec.DriftPolicy)}, {"Deletion policy", string(spec.DeletionPolicy)},
		},
	}
	total := 0
	for _, state := range v.Summary.States {
		total += state.Clusters
	}
	v.Toolbar = toolbar{d.suspensionAction(Placements, placement, spec.Suspend, d.Name+" on "+clusters(total)), d.rollbackAction(history)}
	for _, name := range dependency.Of(placement) {
		v.Needs = append(v.Needs, d.relative(name))
	}
	for i := range d.Placements {
		if slices.Contains(dependency.Of(&d.Placements[i]), d.Name) {
			v.NeededBy = append(v.NeededBy, d.relative(d.Placements[i].Name))
		}
	}
	var rows []historyRow
	for i := range slices.Backward(history.Runs) {
		run := &history.Runs[i]
		rows = append(rows, historyRow{d.runRow(run), runview.ClustersOnSnapshot(run, deliveries), runview.NotesOn(run)})
	}

	draw(d, "placement", v)
	problems := slices.DeleteFunc(fleet.Problems(), func(problem runview.Problem) bool { return problem.Placement == "" })
	if len(problems) > 0 {
		draw(d, "problems", d.attention(problems))
	}
	draw(d, "about", v)
	draw(d, "history", limit(rows, maxHistory))
}

func (d *drawing) deliveriesOf(placement string) (deliveries []fleetv1.Delivery) {
	for i := range d.Deliveries {
		if d.Deliveries[i].Spec.PlacementName == placement {
			deliveries = append(deliveries, d.Deliveries[i])
		}
	}
	return deliveries
}

func (d *drawing) relative(name string) relative {
	r := relative{name, d.Link(Placements, name), conditions.Reason(runview.DeliveryMissing)}
	if placement := find(d.Placements, name); placement != nil {
		r.State = runview.UpToDate(placement).Reason
	}
	return r
}

func selectorOf(placement *fleetv1.Placement) string {
	selector, err := placement.Spec.TargetSelector.AsSelector()
	if err != nil {
		return err.Error()
	}
	return cmp.Or(selector.String(), "all")
}

func sourcesOf(placement *fleetv1.Placement) (sources []source) {
	for i, spec := range placement.Spec.Sources {
		var s source
		switch {
		case spec.Git != nil:
			s = source{Kind: "Git", Where: strings.TrimSpace(withoutLogin(spec.Git.URL) + " " + spec.Git.Path), Wanted: spec.Git.Ref}
		case spec.OCI != nil:
			s = source{Kind: "OCI", Where: strings.TrimSpace(withoutLogin(spec.OCI.URL) + " " + spec.OCI.Path), Wanted: spec.OCI.Ref}
		case spec.Chart != nil:
			s = source{Kind: "Chart", Where: withoutLogin(spec.Chart.Repository) + " " + spec.Chart.Name, Wanted: spec.Chart.Version}
		case spec.ConfigMapRef != nil:
			s = source{Kind: "ConfigMap", Where: spec.ConfigMapRef.Name}
		case spec.SecretRef != nil:
			s = source{Kind: "Secret", Where: spec.SecretRef.Name}
		default:
			s = source{Kind: "Inline", Where: conditions.Count(strings.Count(strings.TrimSpace(spec.Inline), "\n")+1, "line")}
		}
		if found := slices.IndexFunc(placement.Status.Sources, func(r fleetv1.SourceRevision) bool { return int(r.Index) == i }); found >= 0 {
			s.SourceRevision = placement.Status.Sources[found]
		}
		sources = append(sources, s)
	}
	return sources
}

// withoutLogin drops the parts of a URL that may hold one.
func withoutLogin(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return address[strings.LastIndexByte(address, '@')+1:]
	}
	parsed.User, parsed.RawQuery = nil, ""
	return parsed.String()
}
