package remote

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	corev1 "k8s.io/api/core/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/errdef"
	registry "oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/credentials"

	"github.com/sluice-fleet/sluice/internal/source/tree"
)

const (
	chartLayer = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
	// unpackAnnotation is how oras marks a folder.
	unpackAnnotation = "io.deis.oras.content.unpack"
	maxTags          = 100_000
)

func (c *connection) repository() (*registry.Repository, error) {
	repository, err := registry.NewRepository(strings.TrimSuffix(strings.TrimPrefix(c.URL, "oci://"), "/"))
	if err != nil {
		return nil, err
	}
	credential := auth.StaticCredential(repository.Reference.Registry,
		auth.Credential{Username: c.Credentials.Username, Password: c.Credentials.Password, AccessToken: c.Credentials.BearerToken})
	if c.Credentials.DockerConfig != "" {
		store, err := credentials.NewMemoryStoreFromDockerConfig([]byte(c.Credentials.DockerConfig))
		if err != nil {
			return nil, unauthorized("the Secret's %s is not a Docker configuration", corev1.DockerConfigJsonKey)
		}
		credential = credentials.Credential(store)
	}
	repository.Client = &auth.Client{Client: c.client(), Cache: auth.NewCache(), Credential: credential}
	return repository, nil
}

// withRepository tries plain HTTP second, where that is allowed, since an oci:// URL does not say.
func (c *connection) withRepository(use func(*registry.Repository) error) error {
	repository, err := c.repository()
	if err != nil {
		return err
	}
	err = use(repository)
	if c.Addresses.AllowInsecure && errors.Is(err, http.ErrSchemeMismatch) {
		repository.PlainHTTP = true
		return use(repository)
	}
	return err
}

func (c *connection) listTags(ctx context.Context, tag string) (Listing, error) {
	entries := map[string]Entry{}
	err := c.withRepository(func(repository *registry.Repository) error {
		if tag != "" {
			described, err := repository.Resolve(ctx, tag)
			if errors.Is(err, errdef.ErrNotFound) {
				return notFound("the registry has no tag %s in this repository", tag)
			}
			entries[tag] = Entry{Revision: described.Digest.String()}
			return err
		}
		listed := 0
		return repository.Tags(ctx, "", func(tags []string) error {
			if listed += len(tags); listed > maxTags {
				return invalid("the repository has over %d tags; name an exact version", maxTags)
			}
			for _, tag := range tags {
				entries[tag] = Entry{}
			}
			return nil
		})
	})
	return Listing{Entries: entries}, err
}

func (c *connection) downloadArtifact(ctx context.Context, digest string) (archives []tree.Archive, _ error) {
	err := c.withRepository(func(repository *registry.Repository) error {
		layers, err := layersOf(ctx, repository, digest)
		if err != nil {
			return err
		}
		room := int64(MaxDownloadBytes)
		for _, layer := range layers {
			archive, isContent := archiveOf(layer)
			if !isContent {
				continue
			}
			if room -= layer.Size; room < 0 {
				return errTooLarge
			}
			// It checks the digest.
			if archive.Data, err = content.FetchAll(ctx, repository.Blobs(), layer); err != nil {
				return err
			}
			archives = append(archives, archive)
		}
		if len(archives) == 0 {
			return invalid("the artifact has no layer that is a chart, a tar archive or a named file")
		}
		return nil
	})
	return archives, err
}

func layersOf(ctx context.Context, repository *registry.Repository, digest string) ([]ocispec.Descriptor, error) {
	described, stream, err := repository.FetchReference(ctx, digest)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	if described.Size > MaxDownloadBytes {
		return nil, errTooLarge
	}
	text, err := content.ReadAll(stream, described)
	if err != nil {
		return nil, err
	}
	var artifact ocispec.Manifest
	if json.Unmarshal(text, &artifact) != nil || len(artifact.Layers) == 0 {
		return nil, invalid("%s has no layers; if it is an index of images, name an artifact", digest)
	}
	return artifact.Layers, nil
}

// archiveOf reads the layers that `helm push`, `flux push artifact` and `oras push` write.
func archiveOf(layer ocispec.Descriptor) (_ tree.Archive, isContent bool) {
	switch name := layer.Annotations[ocispec.AnnotationTitle]; {
	case layer.MediaType == chartLayer:
		return tree.Archive{Format: tree.Chart}, true
	case strings.HasPrefix(layer.MediaType, "application/vnd.cncf.helm."):
		return tree.Archive{}, false
	// oras calls every file a tar.
	case name != "" && layer.Annotations[unpackAnnotation] != "true" && !strings.HasSuffix(name, ".tar.gz") && !strings.HasSuffix(name, ".tar") && !strings.HasSuffix(layer.MediaType, "gzip"):
		return tree.Archive{Format: tree.File, Name: name}, true
	}
	return tree.Archive{Format: tree.Tar}, strings.Contains(layer.MediaType, "tar") || strings.HasSuffix(layer.MediaType, "gzip")
}
