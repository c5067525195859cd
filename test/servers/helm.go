package servers

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"strings"
)

// Helm runs the real program, with its settings and its cache in Dir.
type Helm struct{ Dir string }

// Run returns helm's standard output.
func (h Helm) Run(ctx context.Context, args ...string) (string, error) {
	program, err := Program("helm")
	if err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = []string{"HOME=" + h.Dir}
	return output(cmd)
}

// Package writes a chart's archive to a folder, and returns its path.
func (h Helm) Package(ctx context.Context, chart Files, version, folder string) (string, error) {
	source, err := os.MkdirTemp(h.Dir, "chart-")
	if err == nil {
		err = chart.WriteTo(source)
	}
	if err != nil {
		return "", err
	}
	said, err := h.Run(ctx, "package", source, "--version", version, "--destination", folder)
	return said[strings.LastIndexByte(said, ' ')+1:], err
}

// Publish adds a chart to the repository in a folder.
func (h Helm) Publish(ctx context.Context, chart Files, version, folder string) error {
	if _, err := h.Package(ctx, chart, version, folder); err != nil {
		return err
	}
	_, err := h.Run(ctx, "repo", "index", folder)
	return err
}

// ServeFolder serves a chart repository, with ETags as a static host has them.
func ServeFolder(folder string, secure bool) *HTTP {
	files := http.FileServer(http.Dir(folder))
	return Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if data, err := fs.ReadFile(os.DirFS(folder), strings.TrimPrefix(r.URL.Path, "/")); err == nil {
			w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(data)))
		}
		files.ServeHTTP(w, r)
	}), secure)
}
