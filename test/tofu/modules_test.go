//go:build tofu

package tofu_test

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	. "github.com/sluice-fleet/sluice/test/harness"
	"github.com/sluice-fleet/sluice/test/servers"
	"github.com/sluice-fleet/sluice/test/standin"
)

// repositoryOf returns a Git repository whose main.tf is a module.
func repositoryOf(module string) servers.Git {
	GinkgoHelper()
	git, err := servers.NewGit(ctx, GinkgoT().TempDir())
	Expect(err).NotTo(HaveOccurred())
	Expect(git.Commit(ctx, servers.Files{"main.tf": module})).Error().NotTo(HaveOccurred())
	return git
}

func serve(git servers.Git, secure bool) *servers.HTTP {
	GinkgoHelper()
	server, err := git.Serve(secure)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(server.Close)
	return server
}

func remoteTemplate(source string) *infrav1.WorkspaceTemplate {
	template := ns.Template(name, source)
	template.Spec.Template.Spec.ForProvider.Source = infrav1.ModuleSourceRemote
	return template
}

func buildFrom(template *infrav1.WorkspaceTemplate) {
	GinkgoHelper()
	ns.Create(ctx, template, apply)
	Eventually(liveApply).Should(Or(beSynced, HaveCondition(synced, "False", infrav1.ReasonRunFailed)))
	Expect(liveApply()).To(beSynced)
}

func destroy() {
	GinkgoHelper()
	ns.Delete(ctx, apply)
	Eventually(ns.Exists(apply)).Should(BeFalse())
	Expect(files()).To(BeEmpty())
}

var _ = Describe("A module", func() {
	It("may use variables in a source and for encryption, and have an ephemeral one", func() {
		template := ns.Template(name, `
			variable "repository" {}
			variable "passphrase" {}
			variable "token" { ephemeral = true }
			terraform {
			  encryption {
			    key_provider "pbkdf2" "key" { passphrase = var.passphrase }
			    method "aes_gcm" "method" { keys = key_provider.pbkdf2.key }
			    state { method = method.aes_gcm.method }
			    plan { method = method.aes_gcm.method }
			  }
			}
			module "network" { source = "git::${var.repository}" }
			resource "terraform_data" "login" {
			  provisioner "local-exec" { command = "test ${var.token} = short-lived" }
			}`,
			infrav1.Var{Key: "repository", Value: serve(repositoryOf(file("vpc", "1")), false).URL}, infrav1.Var{Key: "token", Value: "short-lived"})
		template.Spec.Template.Spec.ForProvider.VarFiles = []infrav1.VarFile{{Source: "SecretKey", SecretKeyRef: keyOf("vars", "file")}}
		ns.Create(ctx, secret("vars", map[string]string{"file": `passphrase = "sixteen-or-more-characters"`}))
		buildFrom(template)
		Expect(files()).To(Equal(map[string]string{"vpc": "1"}))
		destroy()
	})

	It("whose data source has lost its target is destroyed by the cure that the message names", func() {
		other := filepath.Join(GinkgoT().TempDir(), "terraform.tfstate")
		Expect(os.WriteFile(other, []byte(`{"version": 4, "outputs": {"id": {"value": "a", "type": "string"}}}`), 0o600)).To(Succeed())
		build(file("vpc", "1") + fmt.Sprintf(`
			data "terraform_remote_state" "other" {
			  backend = "local"
			  config  = { path = %q }
			}
			resource "terraform_data" "peering" { input = data.terraform_remote_state.other.outputs.id }`, other))
		Expect(os.Remove(other)).To(Succeed())
		ns.Delete(ctx, apply)
		Eventually(liveApply).Should(HaveCondition(synced, "False", infrav1.ReasonDestroyFailed, "remote state", "spec.destroyWithoutRefresh"))
		Expect(files()).To(HaveKey("vpc"))

		ns.Patch(ctx, apply, `{"spec": {"destroyWithoutRefresh": true}}`)
		Eventually(ns.Exists(apply)).Should(BeFalse())
		Expect(files()).To(BeEmpty())
	})

	It("is destroyed as it was applied, after its branch and that of a module within it have moved", func() {
		inner := repositoryOf(file("subnet", "1"))
		outer := repositoryOf(file("vpc", "1") + fmt.Sprintf(`module "inner" { source = "git::%s" }`, serve(inner, false).URL))
		buildFrom(remoteTemplate("git::" + serve(outer, false).URL + "?ref=main"))
		Expect(files()).To(HaveLen(2))
		for _, git := range []servers.Git{inner, outer} {
			Expect(git.Commit(ctx, servers.Files{"main.tf": `variable "now_required" {}`})).Error().NotTo(HaveOccurred())
		}
		destroy()
	})

	It("comes from a private repository over HTTPS", func() {
		server := serve(repositoryOf(file("vpc", "1")), true)
		address, err := url.Parse(server.URL)
		Expect(err).NotTo(HaveOccurred())
		template := remoteTemplate("git::" + server.URL)
		template.Spec.Template.Spec.Runner.Files = []infrav1.RunnerFile{
			{Path: ".netrc", SecretKeyRef: *keyOf("git", "netrc")}, {Path: ".gitconfig", SecretKeyRef: *keyOf("git", "config")}, {Path: "ca.crt", SecretKeyRef: *keyOf("git", "ca")},
		}
		ns.Create(ctx, secret("git", map[string]string{
			"netrc":  fmt.Sprintf("machine %s login %s password %s\n", address.Hostname(), servers.Username, servers.Password),
			"config": "[http]\nsslCAInfo = ~/ca.crt\n", "ca": server.Credentials()["ca.crt"],
		}))
		buildFrom(template)
		Expect(files()).To(HaveKey("vpc"))
		ns.Delete(ctx, secret("git", nil))
		destroy()
		Expect(jobLogs()).NotTo(Or(ContainSubstring(servers.Password), ContainSubstring("warning")))
	})

	It("comes from a private repository over SSH", func() {
		server, err := repositoryOf(file("vpc", "1")).ServeSSH(ctx)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(server.Close)
		template := remoteTemplate("git::" + server.URL)
		spec := &template.Spec.Template.Spec
		spec.Runner.Files = []infrav1.RunnerFile{{Path: ".ssh/id_ed25519", SecretKeyRef: *keyOf("git", "key")}, {Path: ".ssh/known_hosts", SecretKeyRef: *keyOf("git", "hosts")}}
		// ssh takes the home folder from /etc/passwd, which only in the image has the runner's.
		spec.ForProvider.Env = []infrav1.EnvVar{{Name: "GIT_SSH_COMMAND", Value: "ssh -F none -i $HOME/.ssh/id_ed25519 -o UserKnownHostsFile=$HOME/.ssh/known_hosts"}}
		ns.Create(ctx, secret("git", map[string]string{"key": server.Identity, "hosts": server.KnownHosts}))
		buildFrom(template)
		Expect(files()).To(HaveKey("vpc"))
	})
})

var _ = Describe("A run", func() {
	It("ends with its own container, although a sidecar keeps the pod going", func() {
		template := ns.Template(name, file("vpc", "1"))
		template.Spec.Template.Spec.Runner.PodAnnotations = map[string]string{standin.SidecarAnnotation: "true"}
		buildFrom(template)
		Expect(ns.Kubectl(ctx, "get", "pods", "-o=jsonpath={..containerStatuses[?(@.state.running)].name}")).To(Equal("sidecar"))
		Eventually(ns.Jobs()).Should(BeEmpty())
		destroy()
	})

	It("that hangs is ended by its timeout, with its state saved", func() {
		ns.Create(ctx, apply)
		template := ns.Template(name, file("vpc", "1")+`
			resource "terraform_data" "hangs" {
			  input = terraform_data.vpc.id
			  provisioner "local-exec" { command = "sleep 600" }
			}`)
		template.Spec.Template.Spec.Runner.Timeout = &metav1.Duration{Duration: 15 * time.Second}
		ns.Create(ctx, template)
		Eventually(liveApply).Should(HaveCondition(synced, "False", infrav1.ReasonRunFailed, "runner.timeout, 15s"))
		Expect(status().UnaccountedResources).To(BeEmpty())
		Expect(files()).To(HaveKey("vpc"))
		destroy()
	})
})
