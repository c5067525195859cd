package standin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// launch is a container's command and environment, translated to this machine.
type launch struct {
	command, env []string
	addresses    map[int32]string
}

// launch expands $(VARIABLES), and rewrites mount paths and `=:port` wherever they appear.
func (p *pod) launch(ctx context.Context, c client.Client) (launch, error) {
	container := p.template.Spec.Containers[0]
	l := launch{addresses: map[int32]string{}, env: []string{"KUBECONFIG=" + p.kubeconfigPath(), "HOSTNAME=" + p.name, "PATH=" + os.Getenv("PATH")}}
	var replacements []string
	for _, mount := range container.VolumeMounts {
		replacements = append(replacements, mount.MountPath, p.volumePath(mount.Name))
	}
	for _, port := range container.Ports {
		address, err := freeAddress(ctx)
		if err != nil {
			return launch{}, err
		}
		l.addresses[port.ContainerPort] = address
		replacements = append(replacements, fmt.Sprintf("=:%d", port.ContainerPort), "="+address)
	}
	for _, from := range container.EnvFrom {
		if from.SecretRef == nil {
			return launch{}, errors.New("the stand-in takes envFrom only from Secrets")
		}
		data, err := p.secret(ctx, c, from.SecretRef.Name, from.SecretRef.Optional)
		if err != nil {
			return launch{}, err
		}
		for name, value := range data {
			l.env = append(l.env, from.Prefix+name+"="+string(value))
		}
	}
	for _, variable := range container.Env {
		value, err := p.valueOf(ctx, c, variable)
		if err != nil {
			return launch{}, err
		}
		if variable.ValueFrom == nil {
			value = strings.NewReplacer(replacements...).Replace(value)
		}
		l.env = append(l.env, variable.Name+"="+value)
		replacements = append(replacements, "$("+variable.Name+")", value)
	}
	command := container.Command
	if len(command) == 0 {
		command = []string{"/manager"} // The image's entrypoint.
	}
	for _, word := range slices.Concat(command, container.Args) {
		l.command = append(l.command, strings.NewReplacer(replacements...).Replace(word))
	}
	return l, nil
}

func (p *pod) valueOf(ctx context.Context, c client.Client, variable corev1.EnvVar) (string, error) {
	switch from := variable.ValueFrom; {
	case from == nil:
		return variable.Value, nil
	case from.FieldRef != nil && from.FieldRef.FieldPath == "metadata.name":
		return p.name, nil
	case from.FieldRef != nil && from.FieldRef.FieldPath == "metadata.namespace":
		return p.workload.Namespace, nil
	case from.SecretKeyRef != nil:
		data, err := p.secret(ctx, c, from.SecretKeyRef.Name, from.SecretKeyRef.Optional)
		return string(data[from.SecretKeyRef.Key]), err
	}
	return "", fmt.Errorf("the stand-in cannot fill in the variable %s", variable.Name)
}

// mountSecrets brings each volume's folder up to date.
func (p *pod) mountSecrets(ctx context.Context, c client.Client) error {
	for _, volume := range p.template.Spec.Volumes {
		dir := p.volumePath(volume.Name)
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
		if volume.Secret == nil {
			continue
		}
		data, err := p.secret(ctx, c, volume.Secret.SecretName, volume.Secret.Optional)
		if err != nil {
			return err
		}
		items := volume.Secret.Items
		if len(items) == 0 {
			for key := range data {
				items = append(items, corev1.KeyToPath{Key: key, Path: key})
			}
		}
		for _, item := range items {
			if content, found := data[item.Key]; found {
				err = writeFile(filepath.Join(dir, item.Path), content)
			} else {
				err = os.Remove(filepath.Join(dir, item.Path))
			}
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	return nil
}

func (p *pod) secret(ctx context.Context, c client.Client, name string, optional *bool) (map[string][]byte, error) {
	secret := &corev1.Secret{}
	err := c.Get(ctx, client.ObjectKey{Namespace: p.workload.Namespace, Name: name}, secret)
	if apierrors.IsNotFound(err) && ptr.Deref(optional, false) {
		err = nil
	}
	return secret.Data, err
}

func (p *pod) volumePath(name string) string { return filepath.Join(p.dir, "volumes", name) }

// writeFile replaces a file in one step, as the kubelet does, and only if it differs.
func writeFile(path string, content []byte) error {
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, content) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(path+".new", content, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

func freeAddress(ctx context.Context) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}
