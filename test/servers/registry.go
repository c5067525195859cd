package servers

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/x509"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/crypto/bcrypt"
	"k8s.io/apimachinery/pkg/util/wait"
	oras "oras.land/oras-go/v2"
	oraslib "oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/sluice-fleet/sluice/internal/gzipped"
	"github.com/sluice-fleet/sluice/test/subprocess"
)

// Registry is a running OCI registry.
type Registry struct {
	// Host has its port.
	Host string
	// Credentials are the data of a Secret for a secure one.
	Credentials map[string]string
	// Stop may be called more than once.
	Stop func()

	dir    string
	client *http.Client
}

// StartRegistry keeps its files in dir. A secure one has TLS, and wants the account.
func StartRegistry(ctx context.Context, dir string, secure bool) (*Registry, error) {
	program, err := Program("registry")
	if err != nil {
		return nil, err
	}
	// It lends its port, its certificate and a client that trusts that.
	lender := Serve(http.NotFoundHandler(), true)
	lender.Close()
	r := &Registry{Host: lender.Listener.Addr().String(), dir: dir, client: lender.Client()}
	config := fmt.Sprintf("version: 0.1\nlog: {level: error, accesslog: {disabled: true}}\nstorage: {inmemory: {}}\nhttp:\n  addr: %s\n  secret: %s\n", r.Host, rand.Text())
	files := Files{"config.yaml": config}
	if secure {
		key, keyErr := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
		hash, hashErr := bcrypt.GenerateFromPassword([]byte(Password), bcrypt.MinCost)
		if err := cmp.Or(keyErr, hashErr); err != nil {
			return nil, err
		}
		r.Credentials = lender.Credentials()
		files = Files{
			"config.yaml": config + "  tls: {certificate: tls.crt, key: tls.key}\nauth: {htpasswd: {realm: test, path: htpasswd}}\n",
			"tls.crt":     r.Credentials["ca.crt"], "tls.key": string(pemOf("PRIVATE KEY", key)), "htpasswd": Username + ":" + string(hash),
		}
	}
	if err := files.WriteTo(dir); err != nil {
		return nil, err
	}
	return r, r.start(ctx, program)
}

func (r *Registry) start(ctx context.Context, program string) error {
	supervisor, err := subprocess.NewSupervisor(r.dir)
	if err != nil {
		return err
	}
	running, cancel := context.WithCancel(ctx)
	cmd := supervisor.Command(running, program, "serve", "config.yaml")
	cmd.Dir = r.dir
	r.Stop = sync.OnceFunc(func() {
		cancel()
		_, _ = supervisor.Wait(cmd), supervisor.Close() // It reports the signal.
	})
	if err := cmd.Start(); err != nil {
		return err
	}
	return wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		connection, err := (&net.Dialer{}).DialContext(ctx, "tcp", r.Host)
		return err == nil && connection.Close() == nil, nil
	})
}

// PushChart pushes a packaged chart with helm, to oci://HOST/charts.
func (r *Registry) PushChart(ctx context.Context, helm Helm, packaged string) error {
	access := []string{"--plain-http"}
	if r.Credentials != nil {
		access = []string{"--ca-file", filepath.Join(r.dir, "tls.crt"), "--username", Username, "--password", Password}
	}
	_, err := helm.Run(ctx, append([]string{"push", packaged, "oci://" + r.Host + "/charts"}, access...)...)
	return err
}

// PushArtifact pushes a gzipped tar archive as `flux push artifact` does, and returns its digest.
func (r *Registry) PushArtifact(ctx context.Context, name, tag string, archive []byte) (string, error) {
	repository, err := oraslib.NewRepository(r.Host + "/" + name)
	if err != nil {
		return "", err
	}
	repository.PlainHTTP = r.Credentials == nil
	repository.Client = &auth.Client{Client: r.client, Credential: auth.StaticCredential(r.Host, auth.Credential{Username: Username, Password: Password})}
	layer, err := oras.PushBytes(ctx, repository, "application/vnd.cncf.flux.content.v1.tar+gzip", archive)
	if err != nil {
		return "", err
	}
	artifact, err := oras.PackManifest(ctx, repository, oras.PackManifestVersion1_0, "application/vnd.cncf.flux.config.v1+json", oras.PackManifestOptions{Layers: []ocispec.Descriptor{layer}})
	if err != nil {
		return "", err
	}
	return artifact.Digest.String(), repository.Tag(ctx, artifact, tag)
}

// Archive returns the files as a gzipped tar archive. A text that starts with "-> " is a symbolic link.
func (f Files) Archive() []byte {
	var packed bytes.Buffer
	writer := tar.NewWriter(&packed)
	for _, name := range slices.Sorted(maps.Keys(f)) {
		header, text := &tar.Header{Name: name, Size: int64(len(f[name]))}, f[name]
		if target, isLink := strings.CutPrefix(text, "-> "); isLink {
			header, text = &tar.Header{Name: name, Typeflag: tar.TypeSymlink, Linkname: target}, ""
		}
		// A name that tar cannot hold is left out.
		if writer.WriteHeader(header) == nil {
			_, _ = io.WriteString(writer, text)
		}
	}
	_ = writer.Close() // Writing to a Buffer cannot fail.
	return gzipped.Compress(packed.Bytes())
}
