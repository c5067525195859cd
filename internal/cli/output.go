package cli

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/printers"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/sluice-fleet/sluice/internal/escape"
)

// format is the value of --output. It is empty for text that people read.
type format string

var formats = []string{"json", "yaml", "name"}

func (f *format) String() string { return string(*f) }

func (*format) Type() string { return "format" }

func (f *format) Set(value string) error {
	if !slices.Contains(formats, value) {
		return errors.New("choose from " + strings.Join(formats, ", "))
	}
	*f = format(value)
	return nil
}

func (s *session) bindOutputFlag(command *cobra.Command) {
	command.Flags().VarP(&s.format, "output", "o", "Print API objects, as json, yaml or name")
	completeFlag(command, "output", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp))
}

// emit prints an object if --output asks for it.
func (s *session) emit(object client.Object) error {
	if s.format == "" {
		return nil
	}
	item, err := s.untyped(object)
	if err != nil {
		return err
	}
	return s.print(item)
}

// emitList prints objects as a List, as `kubectl get` does.
func (s *session) emitList(objects []client.Object) error {
	list := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": "v1", "kind": "List"}}
	for _, object := range objects {
		item, err := s.untyped(object)
		if err != nil {
			return err
		}
		list.Items = append(list.Items, *item)
	}
	return s.print(list)
}

func objectsOf[T any, P interface {
	*T
	client.Object
}](items []T) (objects []client.Object) {
	for i := range items {
		objects = append(objects, P(&items[i]))
	}
	return objects
}

func (s *session) untyped(object client.Object) (*unstructured.Unstructured, error) {
	kind, err := s.hub.GroupVersionKindFor(object)
	if err != nil {
		return nil, err
	}
	item := &unstructured.Unstructured{}
	if item.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(object); err != nil {
		return nil, err
	}
	item.SetGroupVersionKind(kind)
	item.SetManagedFields(nil)
	return item, nil
}

func (s *session) print(object runtime.Object) error {
	if s.format == "name" {
		return (&printers.NamePrinter{}).PrintObj(object, s.streams.Out)
	}
	var encoded bytes.Buffer
	err := (&printers.JSONPrinter{}).PrintObj(object, &encoded)
	text := escape.JSON(encoded.Bytes())
	if err == nil && s.format == "yaml" {
		text, err = yaml.JSONToYAML(text)
	}
	if err == nil {
		_, err = s.streams.Out.Write(text)
	}
	return err
}
