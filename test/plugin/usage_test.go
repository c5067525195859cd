package plugin_test

import (
	"io"
	"net"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/creack/pty"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/sluice-fleet/sluice/test/controlplane"
)

var _ = Describe("A mistake", func() {
	DescribeTable("gets one line with the cause and the cure",
		func(code int, args []string, parts ...string) { Expect(sluice(args...)).To(refuse(code, parts...)) },
		Entry("an unknown run", 1, []string{"status", "nope"}, `"nope" not found`, "kubectl get updateruns"),
		Entry("the same in diff, where 1 means a difference", 2, []string{"diff", "nope"}, `"nope" not found`),
		Entry("an unknown flag in diff", 2, []string{"diff", "a", "--nope"}, "--nope", "diff --help"),
		Entry("an unknown Placement", 1, []string{"history", "nope"}, "kubectl get placements"),
		Entry("an unknown command", 1, []string{"statsu"}, "Did you mean", "status"),
		Entry("a missing argument", 1, []string{"skip", "a"}, "skip RUN TARGET"),
		Entry("a timeout with nothing to wait for", 1, []string{"status", "a", "--timeout=1h"}, "--timeout needs --watch"),
		Entry("a negative timeout", 1, []string{"retry", "a", "--timeout=-1s"}, "cannot be negative"),
		Entry("an unknown format", 1, []string{"fleet", "-o", "xml"}, "json, yaml"),
		Entry("no CRDs, in a list", 1, []string{"fleet", "--context", "member-1"}, "lacks Sluice's CRDs", "--context"),
		Entry("no CRDs, in a get", 1, []string{"stop", "a", "--context", "member-1"}, "lacks Sluice's CRDs"),
		Entry("no rights", 1, []string{"fleet", "--as", "nobody"}, `"nobody" cannot list`, "ask an administrator"),
	)

	It("gets the same for a hub that is down, or refuses the credentials", func() {
		listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", "127.0.0.1:0")
		Expect(err).NotTo(HaveOccurred())
		Expect(listener.Close()).To(Succeed())
		Expect(sluice("fleet", "--server", "https://"+listener.Addr().String())).To(refuse(1, "cannot reach the hub", "refused", "check"))

		expired := editedKubeconfig(func(file *clientcmdapi.Config) { file.AuthInfos["hub"] = &clientcmdapi.AuthInfo{Token: "expired"} })
		Expect(sluice("fleet", "--kubeconfig", expired)).To(refuse(1, "log in again"))
	})
})

var _ = Describe("kubectl", func() {
	It("finds the plugin, and completes its commands and the names on the hub", func() {
		path, err := controlplane.Program("kubectl")
		Expect(err).NotTo(HaveOccurred())
		kubectl := func(args ...string) outcome {
			cmd := exec.CommandContext(ctx, path, args...)
			cmd.Env = []string{"KUBECONFIG=" + box.Kubeconfig, "PATH=" + filepath.Dir(program("kubectl-sluice")), "HOME=" + GinkgoT().TempDir()}
			return finish(cmd)
		}
		Expect(release(web("web:1"))).To(exit(0))
		Expect(kubectl("sluice", "start", app, "-n", hub.Name)).To(refuse(1, "is a Placement", "history "+app))
		Expect(kubectl("sluice", "rollback", run(1), "-n", hub.Name)).To(refuse(1, "is a run", "its Placement, "+app))
		Expect(kubectl("sluice", "diff", "--help")).To(exit(0, "Examples:", "kubectl sluice diff RUN"))
		Expect(kubectl("__complete", "sluice", "roll")).To(exit(0, "rollback"))
		Expect(kubectl("__complete", "sluice", "start", "-n", hub.Name, app)).To(exit(0, run(1)))
		Expect(kubectl("__complete", "sluice", "skip", "-n", hub.Name, run(1), "")).To(exit(0, "member-1\nmember-2\n"))
		Expect(kubectl("__complete", "sluice", "register", "a", "--from-context", "h")).To(exit(0, "hub\n"))
	})
})

var _ = Describe("status --watch on a terminal", func() {
	watch := func(env ...string) (*gexec.Session, *gbytes.Buffer) {
		GinkgoHelper()
		Expect(release(web("web:1"))).To(exit(0))
		terminal, device, err := pty.Open()
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(terminal.Close)
		DeferCleanup(device.Close)
		Expect(pty.Setsize(terminal, &pty.Winsize{Cols: 80, Rows: 24})).To(Succeed())
		shown := gbytes.NewBuffer()
		go func() { _, _ = io.Copy(shown, terminal) }()

		cmd := command("status", run(1), "--watch")
		// The shell only hands over the device, which gexec would replace with a pipe.
		cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", `exec "$@" >"$0"`, device.Name()}, cmd.Args...)
		cmd.Env = append(cmd.Env, env...)
		session, err := gexec.Start(cmd, GinkgoWriter, GinkgoWriter)
		Expect(err).NotTo(HaveOccurred())
		return session, shown
	}

	It("redraws in colour, and gives the screen back when interrupted", func() {
		session, shown := watch()
		Eventually(shown).Should(gbytes.Say(`(?s)\x1b\[\?1049h.*\x1b\[36mInitialized.*░.*\x1b\[H`))
		Eventually(session.Signal(syscall.SIGINT)).Should(gexec.Exit(130))
		Eventually(shown).Should(gbytes.Say(`(?s)\x1b\[\?1049l.*Initialized`))
	})

	It("prints plain lines with NO_COLOR, and fails when the run is deleted", func() {
		session, shown := watch("NO_COLOR=1")
		Eventually(shown).Should(gbytes.Say("Initialized 0/2"))
		hub.Kubectl(ctx, "delete", "updaterun", run(1))
		Eventually(session).Should(gexec.Exit(1))
		Expect(session.Err).To(gbytes.Say("was deleted"))
		Expect(string(shown.Contents())).NotTo(ContainSubstring("\x1b"))
	})
})
