// Package servers runs Git servers, chart repositories, OCI registries and Prometheus on loopback, for the tests and
// the benchmark. Git, the registry, helm and Prometheus are the real programs. The HTTP and SSH servers in front of
// Git stand in for a forge's.
package servers

import (
	"encoding/pem"
	"fmt"
	"io"
	"io/fs"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/sluice-fleet/sluice/test/controlplane"
)

// The account that a secure server accepts.
const (
	Username = "sluice"
	Password = "correct-horse-battery"
)

// Program returns the path of helm or registry.
func Program(name string) (string, error) {
	path := filepath.Join(controlplane.Root(), "bin", "source-tools", name)
	if _, err := os.Stat(path); err != nil {
		return "", fmt.Errorf("%s is missing; run `make source-tools`: %w", name, err)
	}
	return path, nil
}

// HTTP is a server that counts its requests. Close it.
type HTTP struct {
	*httptest.Server
	// Requests counts those that have come, and Downloads those that were answered with 200.
	Requests, Downloads atomic.Int64

	instead atomic.Pointer[http.HandlerFunc]
}

// Serve starts a server. A secure one has TLS, and wants the account.
func Serve(handler http.Handler, secure bool) *HTTP {
	s := &HTTP{}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.Requests.Add(1)
		user, password, _ := r.BasicAuth()
		switch instead := s.instead.Load(); {
		case instead != nil && *instead != nil:
			(*instead)(w, r)
		case secure && (user != Username || password != Password):
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
		default:
			handler.ServeHTTP(counting{w, &s.Downloads}, r)
		}
	}))
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	if secure {
		s.StartTLS()
	} else {
		s.Start()
	}
	return s
}

type counting struct {
	http.ResponseWriter
	downloads *atomic.Int64
}

func (c counting) WriteHeader(code int) {
	if code == http.StatusOK {
		c.downloads.Add(1)
	}
	c.ResponseWriter.WriteHeader(code)
}

// AnswerWith replaces the server's answers, until it is called with nil.
func (s *HTTP) AnswerWith(handler http.HandlerFunc) { s.instead.Store(&handler) }

// Credentials returns the data of a Secret for a secure server.
func (s *HTTP) Credentials() map[string]string {
	return map[string]string{"username": Username, "password": Password, "ca.crt": string(pemOf("CERTIFICATE", s.Certificate().Raw))}
}

func pemOf(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}

// Files are texts by their paths.
type Files map[string]string

// WriteTo writes the files below a folder.
func (f Files) WriteTo(dir string) error {
	for name, text := range f {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// Under returns the files within a folder.
func (f Files) Under(folder string) Files {
	moved := Files{}
	for name, text := range f {
		moved[folder+"/"+name] = text
	}
	return moved
}

// With returns these files and some others.
func (f Files) With(others Files) Files {
	all := maps.Clone(f)
	maps.Copy(all, others)
	return all
}

// ReadFiles returns all below a folder.
func ReadFiles(dir string) (Files, error) {
	files := Files{}
	return files, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, name))
		files[name] = string(data)
		return err
	})
}

func output(cmd *exec.Cmd) (string, error) {
	var complaint strings.Builder
	cmd.Stderr = &complaint
	text, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", cmd, err, &complaint)
	}
	return strings.TrimSpace(string(text)), nil
}
