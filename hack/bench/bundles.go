package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/sluice-fleet/sluice/internal/gzipped"
	"github.com/sluice-fleet/sluice/internal/manifest"
	"github.com/sluice-fleet/sluice/test/controlplane"
	"github.com/sluice-fleet/sluice/test/sandbox"
)

// largeBundle is the size from which manifests go to one member, and not to three.
const largeBundle = 1 << 20

// bundle is manifests, in which the first image can be changed.
type bundle struct {
	name, text string
	// imageEnd is where that image ends in text, and changed the object that has it.
	imageEnd int
	changed  metav1.PartialObjectMetadata
}

var imageLine = regexp.MustCompile(`(?m)^[ -]+image: "?[\w./-]+:[\w.-]+`)

func newBundle(name, text string) (bundle, error) {
	found := imageLine.FindStringIndex(text)
	if found == nil {
		return bundle{}, fmt.Errorf("%s has no image with a tag", name)
	}
	b := bundle{name: name, text: text, imageEnd: found[1]}
	document, _, _ := strings.Cut(text[strings.LastIndex(text[:b.imageEnd], "\n---")+1:], "\n---")
	err := yaml.Unmarshal([]byte(document), &b.changed)
	if b.changed.Namespace == "" {
		b.changed.Namespace = namespace
	}
	return b, err
}

func (b bundle) version(n int) string {
	return fmt.Sprint(b.text[:b.imageEnd], "-", n, b.text[b.imageEnd:])
}

// bundles installs each file of other projects' manifests, and then changes one image in it.
func bundles(ctx context.Context, dir string, size sizes) error {
	files, err := filepath.Glob(filepath.Join(size.bundles, "*.yaml*"))
	if err != nil || len(files) == 0 {
		return errors.Join(err, fmt.Errorf("--bundles: %q holds no *.yaml or *.yaml.gz", size.bundles))
	}
	tools := []tool{kubectl{}, sluice{"this checkout", controlplane.Root()}}
	if size.release != "" {
		tools = append(tools, sluice{"release " + filepath.Base(size.release)[:7], size.release})
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err == nil && gzipped.Is(text) {
			text, err = gzipped.Decompress(text, manifest.MaxTextBytes)
		}
		if err != nil {
			return err
		}
		b, err := newBundle(filepath.Base(file), string(bytes.TrimSpace(text)))
		if err != nil {
			return err
		}
		n := members
		if len(text) >= largeBundle {
			n = 1
		}
		for _, t := range tools {
			if err := measureBundle(ctx, dir, t, b, n, size.changes); err != nil {
				return fmt.Errorf("%s with %s: %w", b.name, t, err)
			}
		}
	}
	return nil
}

// measureBundle gives the tool new clusters.
func measureBundle(ctx context.Context, parent string, t tool, b bundle, n, changes int) (err error) {
	heading("%s on %d, with %s; median of %d changes", b.name, n, t, changes)
	dir, err := os.MkdirTemp(parent, "bundle-")
	if err != nil {
		return err
	}
	box, err := t.start(ctx, sandbox.Options{Dir: dir, Members: n})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, box.Stop()) }()
	ship, err := t.connect(ctx, box)
	if err != nil {
		return err
	}
	began := time.Now()
	applied, err := ship(ctx, b.version(0))
	if err != nil {
		return err
	}
	figure("first install", "%v", short(applied.Sub(began)))

	var times []time.Duration
	var requests []int
	for i := 1; i <= changes; i++ {
		time.Sleep(settleTime)
		before, err := countRequests(ctx, box.Members)
		if err != nil {
			return err
		}
		took, err := timeChange(ctx, box, ship, b, i)
		after, countErr := countRequests(ctx, box.Members)
		if times, requests = append(times, took), append(requests, after-before); err != nil || countErr != nil {
			return errors.Join(err, countErr)
		}
	}
	figure("one image changed", "%s", spread(times))
	figure("requests to the members", "%d", median(requests))
	return t.report(box)
}

// settleTime lets what follows a release end, such as the manager's own reading of the sources.
const settleTime = 3 * time.Second

// timeChange returns how long it was until the last member had stored the object. It returns once the tool is done.
func timeChange(ctx context.Context, box *sandbox.Sandbox, ship shipFunc, b bundle, version int) (time.Duration, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stored := make(chan time.Time, len(box.Members))
	for _, member := range box.Members {
		object, list := b.changed.DeepCopy(), &metav1.PartialObjectMetadataList{}
		if err := member.Client.Get(ctx, client.ObjectKeyFromObject(object), object); err != nil {
			return 0, err
		}
		list.SetGroupVersionKind(b.changed.GroupVersionKind().GroupVersion().WithKind(b.changed.Kind + "List"))
		watcher, err := member.Client.Watch(ctx, list, &client.ListOptions{Namespace: object.Namespace, FieldSelector: fields.OneTermEqualSelector("metadata.name", object.Name)})
		if err != nil {
			return 0, err
		}
		go func() {
			if until(ctx, watcher, func(now *metav1.PartialObjectMetadata) bool { return now.Generation > object.Generation }) == nil {
				stored <- time.Now()
			}
		}()
	}
	text, began := b.version(version), time.Now()
	if _, err := ship(ctx, text); err != nil {
		return 0, err
	}
	var last time.Time
	for range box.Members {
		select {
		case last = <-stored:
		case <-time.After(time.Minute):
			return 0, fmt.Errorf("%s %s has not changed", b.changed.Kind, b.changed.Name)
		}
	}
	return last.Sub(began), nil
}
