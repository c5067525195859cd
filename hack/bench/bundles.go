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
		if err := measureBundle(ctx, dir, b, n, size.changes, tools...); err != nil {
			return fmt.Errorf("%s: %w", b.name, err)
		}
	}
	return nil
}

// trial is one tool with clusters of its own, and what it has taken.
type trial struct {
	tool

	box      *sandbox.Sandbox
	ship     shipFunc
	install  time.Duration
	times    []time.Duration
	requests []int
}

// measureBundle has the tools take turns, since a shared machine's speed changes from one minute to the next.
func measureBundle(ctx context.Context, parent string, b bundle, n, changes int, tools ...tool) (err error) {
	var trials []*trial
	for _, tool := range tools {
		t := &trial{tool: tool}
		if t.box, err = startIn(ctx, parent, tool, n); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, t.box.Stop()) }()
		if t.ship, err = tool.connect(ctx, t.box); err != nil {
			return err
		}
		trials = append(trials, t)
	}
	for version := range changes + 1 {
		for _, t := range trials {
			time.Sleep(settleTime)
			if err := t.measure(ctx, b, version); err != nil {
				return fmt.Errorf("with %s: %w", t.tool, err)
			}
		}
	}
	for _, t := range trials {
		heading("%s on %d, with %s; median of %d changes", b.name, n, t.tool, changes)
		figure("first install", "%v", short(t.install))
		figure("one image changed", "%s", spread(t.times))
		figure("requests to the members", "%d", median(t.requests))
		err = errors.Join(err, t.report(t.box))
	}
	return err
}

func startIn(ctx context.Context, parent string, t tool, members int) (*sandbox.Sandbox, error) {
	dir, err := os.MkdirTemp(parent, "bundle-")
	if err != nil {
		return nil, err
	}
	return t.start(ctx, sandbox.Options{Dir: dir, Members: members})
}

func (t *trial) measure(ctx context.Context, b bundle, version int) error {
	if version == 0 {
		began, applied, err := t.ship(ctx, b.version(0))
		t.install = applied.Sub(began)
		return err
	}
	before, err := countRequests(ctx, t.box.Members)
	if err != nil {
		return err
	}
	took, err := timeChange(ctx, t.box, t.ship, b, version)
	after, countErr := countRequests(ctx, t.box.Members)
	t.times, t.requests = append(t.times, took), append(t.requests, after-before)
	return errors.Join(err, countErr)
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
	began, _, err := ship(ctx, b.version(version))
	if err != nil {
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
