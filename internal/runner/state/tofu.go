package state

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
)

// Tofu is what Sluice needs to know of OpenTofu's state. The manager has no tofu to ask.
type Tofu struct {
	// Exists is false until OpenTofu has saved once.
	Exists bool
	// Empty is true only if there is surely nothing to destroy. Encrypted state never is.
	Empty bool
	// Revision differs for every version of every state.
	Revision string
	// IDs has the id, or "", of each managed resource, by address.
	IDs     map[string]string
	Outputs map[string]Output
}

// Output is one of a module's outputs.
type Output struct {
	Value     json.RawMessage `json:"value"`
	Sensitive bool            `json:"sensitive"`
}

// Text returns a string as it is, and any other value as JSON.
func (o Output) Text() string { return plain(o.Value) }

// tofuFile is version 4 of OpenTofu's state format.
type tofuFile struct {
	Version   int               `json:"version"`
	Lineage   string            `json:"lineage"`
	Serial    int64             `json:"serial"`
	Outputs   map[string]Output `json:"outputs"`
	Resources []tofuResource    `json:"resources"`
}

type tofuResource struct {
	Module    string `json:"module"`
	Mode      string `json:"mode"`
	Type      string `json:"type"`
	Name      string `json:"name"`
	Instances []struct {
		Index      json.RawMessage `json:"index_key"`
		Deposed    string          `json:"deposed"`
		Attributes struct {
			ID json.RawMessage `json:"id"`
		} `json:"attributes"`
	} `json:"instances"`
}

// ReadTofu reads the state in a Secret.
func ReadTofu(secret *corev1.Secret) (Tofu, error) {
	text, err := ReadTofuText(secret)
	if err != nil || text == nil {
		return Tofu{Empty: err == nil}, err
	}
	var file tofuFile
	if err := json.Unmarshal(text, &file); err != nil {
		return Tofu{}, fmt.Errorf("key %s: %w", TofuKey, err)
	}
	tofu := Tofu{
		Exists: true, Empty: file.Version == 4, Revision: fmt.Sprint(file.Lineage, "/", file.Serial),
		IDs: map[string]string{}, Outputs: file.Outputs,
	}
	for _, resource := range file.Resources {
		if resource.Mode != "managed" {
			continue
		}
		for _, instance := range resource.Instances {
			tofu.Empty = false
			if instance.Deposed == "" {
				tofu.IDs[resource.address(instance.Index)] = plain(instance.Attributes.ID)
			}
		}
	}
	return tofu, nil
}

func (r tofuResource) address(index json.RawMessage) string {
	address := r.Type + "." + r.Name
	if r.Module != "" {
		address = r.Module + "." + address
	}
	switch {
	case len(index) == 0:
		return address
	case index[0] == '"':
		return address + "[" + strconv.Quote(plain(index)) + "]"
	}
	return address + "[" + string(index) + "]"
}

// missingCreates returns the creates of a journal that the state cannot be shown to contain.
func (t Tofu) missingCreates(journal map[string]Create) (lacking []infrav1.UnaccountedResource) {
	for _, address := range slices.Sorted(maps.Keys(journal)) {
		if create := journal[address]; !t.hasCreated(address, create) {
			lacking = append(lacking, infrav1.UnaccountedResource{Address: address, Progress: create.Progress, ID: create.ID})
		}
	}
	return lacking
}

func (t Tofu) hasCreated(address string, create Create) bool {
	id, found := t.IDs[address]
	if !found || create.Replaces == nil {
		return found
	}
	// The address may still stand for the resource that was being replaced.
	return id != *create.Replaces || id != "" && id == create.ID
}

func plain(value json.RawMessage) string {
	var text string
	if json.Unmarshal(value, &text) == nil {
		return text
	}
	var compact bytes.Buffer
	_ = json.Compact(&compact, value) // It fails only for an absent value, which is then "".
	return compact.String()
}
