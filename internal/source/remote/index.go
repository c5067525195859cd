package remote

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	yamlv3 "go.yaml.in/yaml/v3"

	"github.com/sluice-fleet/sluice/internal/source/tree"
)

// get returns the headers and the body of a successful answer. The body is nil if it is unchanged.
func (c *connection) get(ctx context.Context, location string, known Validators) (http.Header, []byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, location, nil)
	if err != nil {
		return nil, nil, err
	}
	if known.ETag != "" {
		request.Header.Set("If-None-Match", known.ETag)
	} else if known.LastModified != "" {
		request.Header.Set("If-Modified-Since", known.LastModified)
	}
	// Otherwise the transport would unpack a chart from a server that calls it gzip-encoded.
	if strings.HasSuffix(request.URL.Path, ".tgz") {
		request.Header.Set("Accept-Encoding", "identity")
	}
	response, err := c.client().Do(request)
	if err != nil {
		return nil, nil, err
	}
	defer response.Body.Close()
	if c.failure != nil || response.StatusCode == http.StatusNotModified {
		return nil, nil, c.failure
	}
	data, err := readAll(response.Body)
	return response.Header, data, err
}

func (c *connection) listCharts(ctx context.Context, known Validators) (Listing, error) {
	repository, err := url.Parse(c.URL)
	if err != nil {
		return Listing{}, err
	}
	index := repository.JoinPath("index.yaml")
	header, text, err := c.get(ctx, index.String(), known)
	if err != nil || text == nil {
		return Listing{IsUnchanged: true}, err
	}
	listing := Listing{Validators: Validators{ETag: header.Get("ETag")}}
	// It counts in seconds, so it would miss a second change within the same one.
	modified, _ := http.ParseTime(header.Get("Last-Modified"))
	if now, _ := http.ParseTime(header.Get("Date")); now.Sub(modified) > time.Second {
		listing.Validators.LastModified = header.Get("Last-Modified")
	}
	listing.Entries, err = parseIndex(index, text)
	return listing, err
}

func parseIndex(location *url.URL, text []byte) (map[string]Entry, error) {
	var index struct {
		Entries map[string][]struct {
			Version, Digest, Created string
			URLs                     []string
		}
	}
	// One malformed entry does not spoil the others.
	if err := yamlv3.Unmarshal(text, &index); len(index.Entries) == 0 && (err != nil || index.Entries == nil) {
		return nil, invalid("%s is not the index of a chart repository", location.Path)
	}
	entries := map[string]Entry{}
	for name, versions := range index.Entries {
		for _, version := range slices.Backward(versions) {
			if len(version.URLs) == 0 {
				continue
			}
			if download, err := location.Parse(version.URLs[0]); err == nil {
				entries[name+"/"+version.Version] = Entry{Revision: digestOf(version.Digest), URL: download.String(), Created: version.Created}
			}
		}
	}
	return entries, nil
}

// digestOf returns "" for what is no SHA-256.
func digestOf(text string) string {
	if sum, err := hex.DecodeString(strings.TrimPrefix(text, "sha256:")); err == nil && len(sum) == sha256.Size {
		return fmt.Sprintf("sha256:%x", sum)
	}
	return ""
}

func (c *connection) downloadChart(ctx context.Context, entry Entry) ([]tree.Archive, error) {
	if strings.HasPrefix(entry.URL, "oci://") {
		return nil, invalid("the index points to %s; use that registry as the repository", entry.URL)
	}
	_, data, err := c.get(ctx, entry.URL, Validators{})
	if err != nil {
		return nil, err
	}
	if entry.Revision != "" && entry.Revision != fmt.Sprintf("sha256:%x", sha256.Sum256(data)) {
		return nil, invalid("the chart does not have the digest that the repository's index gives it")
	}
	return []tree.Archive{{Format: tree.Chart, Data: data}}, nil
}
