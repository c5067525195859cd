package ui

import (
	"cmp"
	"context"
	"encoding/json"
	"html/template"
	"net/http"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/ui/live"
	"github.com/sluice-fleet/sluice/internal/ui/page"
)

const (
	// frameGap bounds the work while a large fleet changes.
	frameGap = 250 * time.Millisecond
	// frameInterval lets the script tell a quiet fleet from a plugin that is frozen. static/app.js counts on it.
	frameInterval = 3 * time.Second
	// askTimeout is for all of a frame's questions to the hub.
	askTimeout = 2 * time.Second
)

// frame is one line of a stream. static/regions.js has the same type.
type frame struct {
	Title   string   `json:"title"`
	Live    bool     `json:"live"`
	Regions []region `json:"regions"`
}

type region struct {
	ID string `json:"id"`
	// HTML is left out if the stream has sent the same before.
	HTML *template.HTML `json:"html,omitempty"`
}

func (s *Server) stream(w http.ResponseWriter, r *http.Request) {
	ctx := r.Context()
	at := page.Location{Namespace: r.PathValue("namespace"), Kind: page.Kind(r.PathValue("kind")), Name: r.PathValue("name"), Query: r.URL.Query()}
	if r.URL.Path == "/api/" {
		at.Namespace = s.Hub.Namespace
	}
	if len(validation.IsDNS1123Label(at.Namespace)) > 0 {
		http.Error(w, "There is no page at "+strings.TrimPrefix(r.URL.Path, "/api")+".", http.StatusNotFound)
		return
	}
	namespace, release := s.follow(at.Namespace)
	defer release()
	w.Header().Set("Content-Type", "application/x-ndjson")
	encoder, sent := json.NewEncoder(w), map[string]template.HTML{}
	encoder.SetEscapeHTML(false)
	if at.Kind == page.Runs {
		s.diffs.forgetOld(at)
	}
	for {
		state, changed := namespace.State()
		diffChanged := s.diffs.changed()
		var next frame
		if next, sent = newFrame(s.draw(ctx, at, state), state.IsLive(), sent); cmp.Or(encoder.Encode(next), http.NewResponseController(w).Flush()) != nil {
			return
		}
		gap := time.After(frameGap)
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-diffChanged:
		case <-time.After(frameInterval):
		}
		<-gap
	}
}

func (s *Server) draw(ctx context.Context, at page.Location, state live.State) page.Page {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	input := page.Input{Location: at, State: state, Hub: s.Hub.Config.Host, Now: time.Now()}
	input.Refusal = func(request page.Request) string { return s.refusal(ctx, request) }
	input.DiffOf = func(run *fleetv1.UpdateRun, mayBegin bool) page.Diff { return s.diffOf(run, state.Targets, mayBegin) }
	if state.IsLive() {
		input.Namespaces = s.namespaces.get(struct{}{}, func() ([]string, error) { return s.listNamespaces(ctx), ctx.Err() })
	}
	drawn, err := page.Draw(input)
	if err != nil {
		return page.Failure(err)
	}
	return drawn
}

// newFrame also returns what the browser has after it.
func newFrame(drawn page.Page, isLive bool, sent map[string]template.HTML) (frame, map[string]template.HTML) {
	next, has := frame{Title: drawn.Title, Live: isLive}, map[string]template.HTML{}
	for _, part := range drawn.Regions {
		r := region{ID: part.ID}
		if before, found := sent[part.ID]; !found || before != part.HTML {
			r.HTML = &part.HTML
		}
		next.Regions, has[part.ID] = append(next.Regions, r), part.HTML
	}
	return next, has
}

// listNamespaces returns those with a Placement. It returns none to a user who may not list them all, and who types the name instead.
func (s *Server) listNamespaces(ctx context.Context) []string {
	placements, found := &metav1.PartialObjectMetadataList{}, sets.New(s.Hub.Namespace)
	placements.SetGroupVersionKind(fleetv1.GroupVersion.WithKind("PlacementList"))
	if s.Hub.List(ctx, placements) == nil {
		for _, placement := range placements.Items {
			found.Insert(placement.Namespace)
		}
	}
	return sets.List(found)
}
