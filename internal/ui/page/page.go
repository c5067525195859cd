// Package page lays out, as HTML, what package runview has worked out. It has no client and no clock.
// All text goes through html/template, so what a cluster says cannot become markup.
package page

import (
	"cmp"
	"embed"
	"errors"
	"html/template"
	"net/url"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/runview"
	"github.com/sluice-fleet/sluice/internal/ui/live"
)

//go:embed templates
var files embed.FS

var templates = template.Must(template.New("").Funcs(functions).ParseFS(files, "templates/*.html"))

// Kind is the part of a path that says which page it is. The fleet's is empty.
type Kind string

// The kinds.
const (
	Runs       Kind = "runs"
	Placements Kind = "placements"
	Clusters   Kind = "clusters"
	// Plans are named after their WorkspaceTemplateApply.
	Plans Kind = "plans"
)

// Location is a page's address.
type Location struct {
	Namespace string     `json:"namespace"`
	Kind      Kind       `json:"kind"`
	Name      string     `json:"name"`
	Query     url.Values `json:"-"`
}

// Path includes the query.
func (l Location) Path() string {
	address := url.URL{Path: "/ns/" + l.Namespace, RawQuery: l.Query.Encode()}
	if l.Kind != "" {
		address.Path += "/" + string(l.Kind) + "/" + l.Name
	}
	return address.String()
}

// Link returns the path of another page of the namespace.
func (l Location) Link(kind Kind, name string) string {
	return Location{Namespace: l.Namespace, Kind: kind, Name: name}.Path()
}

// Fleet returns the path of the fleet's page. It takes keys and values in turn, and leaves out those that are empty.
func (l Location) Fleet(query ...string) string {
	values := url.Values{}
	for pair := range slices.Chunk(query, 2) {
		if pair[1] != "" {
			values.Set(pair[0], pair[1])
		}
	}
	return Location{Namespace: l.Namespace, Query: values}.Path()
}

// Input is all that a page is drawn from.
type Input struct {
	Location
	live.State

	// Hub is its address.
	Hub        string
	Namespaces []string
	Now        time.Time
	// Refusal says why the user may not do something, or returns "".
	Refusal func(Request) string
	// DiffOf may begin a diff if mayBegin is set.
	DiffOf func(run *fleetv1.UpdateRun, mayBegin bool) Diff
}

// Page is a list of regions, each of which the browser replaces when it changes.
type Page struct {
	Title   string
	Regions []Region
}

// Region is named after its template.
type Region struct {
	ID   string
	HTML template.HTML
}

type drawing struct {
	Input

	page Page
	err  error
}

// Draw returns the page at the input's location.
func Draw(input Input) (Page, error) {
	d := &drawing{Input: input, page: Page{Title: cmp.Or(input.Name, input.Namespace) + " · Sluice"}}
	draw(d, "header", d)
	draw(d, "outage", d)
	switch {
	case !d.IsLoaded && d.Err == nil:
		draw(d, "notice", "Reading the fleet…")
	case !d.IsLoaded:
	case d.Kind == "":
		d.fleet()
	case d.Kind == Runs:
		d.run()
	case d.Kind == Placements:
		d.placement()
	case d.Kind == Clusters:
		d.cluster()
	case d.Kind == Plans:
		d.plan()
	default:
		draw(d, "notice", "There is no such page.")
	}
	return d.page, d.err
}

// Failure is the page for an error from Draw.
func Failure(err error) Page {
	d := &drawing{page: Page{Title: "Sluice"}}
	draw(d, "notice", "This page cannot be drawn: "+err.Error())
	return d.page
}

func draw[T any](d *drawing, region string, data T) {
	var html strings.Builder
	d.err = errors.Join(d.err, templates.ExecuteTemplate(&html, region, data))
	d.page.Regions = append(d.page.Regions, Region{region, template.HTML(strings.TrimSpace(html.String()))})
}

func (d *drawing) notFound(kind string) {
	draw(d, "notice", "Namespace "+d.Namespace+" has no "+kind+" "+d.Name+". It may have been deleted.")
}

func (d *drawing) wholeFleet() runview.Fleet {
	fleet := runview.NewFleet(d.Targets, d.Placements, d.Deliveries, d.Runs)
	fleet.Applies = d.Applies
	return fleet
}

type object[T any] interface {
	*T
	metav1.Object
}

// find returns nil if none has the name.
func find[T any, P object[T]](objects []T, name string) P {
	for i := range objects {
		if P(&objects[i]).GetName() == name {
			return &objects[i]
		}
	}
	return nil
}

// byName returns the objects for which keep is true.
func byName[T any, P object[T]](objects []T, keep func(P) bool) map[string]P {
	found := map[string]P{}
	for i := range objects {
		if object := P(&objects[i]); keep(object) {
			found[object.GetName()] = object
		}
	}
	return found
}

// limited is the start of a list that may be too long for a page.
type limited[T any] struct {
	Items []T
	More  int
}

func limit[T any](items []T, most int) limited[T] {
	shown := min(len(items), most)
	return limited[T]{items[:shown], len(items) - shown}
}
