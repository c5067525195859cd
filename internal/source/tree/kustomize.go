package tree

import (
	"cmp"
	"errors"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/krusty"
	kustomizetypes "sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

// mountPoint is where kustomize sees the tree. Below the root, a path that leaves it can be told.
const mountPoint = "/source"

var (
	// remoteReference matches what kustomize would download or clone.
	remoteReference = regexp.MustCompile(`(?i)^([a-z][a-z0-9+.-]*://|git::|[\w.-]+@[\w.-]+[:/]|github\.com[/:])`)
	// quotedContent matches where kustomize's errors print a value or a whole object, which may be a Secret.
	quotedContent = regexp.MustCompile("(?s)`.*`|map\\[.*|\\{\".*|apiVersion:.*|literal sources? .*|\"[^\"]*\" is not a valid key.*")
)

func (t *tree) kustomize(folder string) ([]byte, error) {
	options := krusty.MakeDefaultOptions()
	// The source is the boundary, so an overlay may read any file of it.
	options.Reorder, options.LoadRestrictions = krusty.ReorderOptionLegacy, kustomizetypes.LoadRestrictionsNone
	files := &fileSystem{FileSystem: filesys.MakeFsInMemory(), tree: t}
	resources, err := krusty.MakeKustomizer(options).Run(files, path.Join(mountPoint, folder))
	switch {
	case files.refusal != nil:
		return nil, files.refusal
	case err != nil:
		// Kustomize wraps the cause once for each level, and the cause is last.
		message := strings.ReplaceAll(quotedContent.ReplaceAllString(err.Error(), "(hidden)"), mountPoint+"/", "")
		message = strings.Join(strings.Fields(message), " ")
		return nil, invalid("kustomize build %s: %s", folder, strings.ToValidUTF8(message[max(0, len(message)-conditions.MaxMessageBytes*2/3):], ""))
	case resources.Size() == 0:
		return nil, invalid("kustomize build %s gives no manifests, which would prune its objects; check its resources", folder)
	}
	return resources.AsYaml()
}

// fileSystem shows a tree to kustomize. What it does not implement finds nothing.
type fileSystem struct {
	filesys.FileSystem
	tree *tree
	// refusal is the first. Kustomize would try another way, and report that one's error.
	refusal error
}

func (f *fileSystem) refuse(err error) error {
	if problem, _ := conditions.FromProblem(err); problem.Reason == fleetv1.ReasonInvalidSource {
		f.refusal = cmp.Or(f.refusal, err)
	}
	return err
}

func (f *fileSystem) find(name string) (*entry, string, error) {
	inside, isInside := strings.CutPrefix(name+"/", mountPoint+"/")
	if !isInside {
		return nil, "", f.refuse(invalid("a kustomization names %q, which leaves the source", path.Base(name)))
	}
	found, resolved, err := f.tree.find(strings.TrimSuffix(inside, "/"))
	return found, resolved, f.refuse(err)
}

func (f *fileSystem) Exists(name string) bool {
	_, _, err := f.find(name)
	return err == nil
}

func (f *fileSystem) IsDir(name string) bool {
	found, _, err := f.find(name)
	return err == nil && found.isFolder()
}

func (f *fileSystem) CleanedAbs(name string) (folder filesys.ConfirmedDir, file string, _ error) {
	found, resolved, err := f.find(name)
	if resolved = path.Join(mountPoint, resolved); err != nil || found.isFolder() {
		return filesys.ConfirmedDir(resolved), "", err
	}
	return filesys.ConfirmedDir(path.Dir(resolved)), path.Base(resolved), nil
}

func (f *fileSystem) ReadFile(name string) ([]byte, error) {
	_, resolved, err := f.find(name)
	if err != nil {
		return nil, err
	}
	data, err := f.tree.readFile(resolved)
	if err == nil && isKustomization(name) {
		err = checkKustomization(resolved, data)
	}
	return data, f.refuse(err)
}

// checkKustomization names what would fail anyway, for want of a network and of programs to run.
func checkKustomization(name string, data []byte) error {
	var k kustomizetypes.Kustomization
	_ = k.Unmarshal(data) // Kustomize says what is wrong with it.
	if k.FixKustomization(); len(k.HelmCharts) > 0 {
		return invalid("%s has helmCharts, which would run Helm; give the chart a source of its own", name)
	}
	for _, reference := range slices.Concat(k.Resources, k.Components, k.Generators, k.Transformers, k.Validators, k.Crds, k.Configurations) {
		if remoteReference.MatchString(reference) {
			return invalid("%s has the remote base %s, which is not fetched; copy it in, or give it a source of its own", name, withoutUser.ReplaceAllString(reference, "//"))
		}
	}
	return nil
}

var withoutUser = regexp.MustCompile(`//[^/]*@`)

type noNetwork struct{}

func (noNetwork) RoundTrip(*http.Request) (*http.Response, error) {
	return nil, errors.New("a remote file is not fetched; copy it in")
}
