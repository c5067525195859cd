// Package ui is the server of `kubectl sluice ui`. A browser loads one static page, whose script asks for the
// same path under /api. The answer is a stream of frames, each with the parts of the page that have changed.
package ui

import (
	"context"
	"embed"
	"io/fs"
	"net/http"
	"sync"
	"time"

	"github.com/sluice-fleet/sluice/internal/cli/kube"
	"github.com/sluice-fleet/sluice/internal/ui/live"
)

// idleNamespace is how long a namespace is followed after its last page has closed.
const idleNamespace = 10 * time.Minute

//go:embed static
var static embed.FS

// Options describe a Server.
type Options struct {
	// Hub has the namespace to begin with.
	Hub *kube.Cluster
	// ManagedBy labels the runs and DryRuns that are made.
	ManagedBy string
	// Address is the one that is listened on, and Token what each request for data must carry.
	Address, Token string
}

// Server serves the pages.
type Server struct {
	Options

	// detach returns a context for work in the background, which outlasts a request.
	detach     func() (context.Context, context.CancelFunc)
	background sync.WaitGroup

	access     memo[accessKey, string]
	namespaces memo[struct{}, []string]
	diffs      diffs

	mutex    sync.Mutex
	followed map[string]*followed
}

type followed struct {
	*live.Namespace

	pages int
	idle  *time.Timer
}

// NewServer begins to read the hub's namespace at once, and works until ctx ends.
func NewServer(ctx context.Context, o Options) *Server {
	s := &Server{Options: o, followed: map[string]*followed{}, detach: func() (context.Context, context.CancelFunc) { return context.WithCancel(ctx) }}
	s.follow(o.Hub.Namespace)
	return s
}

// Wait returns once the work has ended, and its DryRuns are deleted.
func (s *Server) Wait() { s.background.Wait() }

// Handler serves everything.
func (s *Server) Handler() http.Handler {
	api := http.NewServeMux()
	api.HandleFunc("GET /api/", s.stream)
	api.HandleFunc("GET /api/ns/{namespace}", s.stream)
	api.HandleFunc("GET /api/ns/{namespace}/{kind}/{name}", s.stream)
	api.HandleFunc("POST /api/actions", s.act)

	files, _ := fs.Sub(static, "static") // It fails only for a malformed name.
	mux := http.NewServeMux()
	mux.Handle("/api/", requireToken(s.Token, api))
	mux.Handle("/static/", http.FileServerFS(static))
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, files, "page.html") })
	return guard(s.Address, mux)
}

// follow returns a namespace, which is kept current until some time after release.
func (s *Server) follow(name string) (_ *live.Namespace, release func()) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	f := s.followed[name]
	if f == nil {
		f = &followed{Namespace: live.New(s.Hub, name)}
		running, stop := s.detach()
		f.idle = time.AfterFunc(idleNamespace, func() {
			s.mutex.Lock()
			defer s.mutex.Unlock()
			if f.pages == 0 && s.followed[name] == f {
				delete(s.followed, name)
				stop()
			}
		})
		s.followed[name] = f
		s.background.Go(func() { f.Run(running) })
	}
	f.pages++
	return f.Namespace, func() {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		f.pages--
		f.idle.Reset(idleNamespace)
	}
}
