package subprocess_test

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/sluice-fleet/sluice/test/subprocess"
)

const dirVariable = "SUBPROCESS_TEST_DIR"

// The test runs itself as a parent that starts a child and a grandchild, and kills that parent.
// All three share one pipe, so its end shows that all are gone.
func TestDescendantsDieWithAKilledParent(t *testing.T) {
	g := NewWithT(t)
	if dir := os.Getenv(dirVariable); dir != "" {
		supervisor, err := subprocess.NewSupervisor(dir)
		g.Expect(err).NotTo(HaveOccurred())
		child := supervisor.Command(t.Context(), "/bin/sh", "-c", "sleep 120 & echo started; wait")
		child.Stdout = os.Stdout
		g.Expect(child.Start()).To(Succeed())
		t.Fatal("the child ended first:", supervisor.Wait(child))
	}

	parent := exec.CommandContext(t.Context(), os.Args[0], "-test.run="+t.Name())
	parent.Env = append(os.Environ(), dirVariable+"="+t.TempDir())
	pipe, err := parent.StdoutPipe()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(parent.Start()).To(Succeed())
	output := bufio.NewReader(pipe)
	g.Expect(output.ReadString('\n')).To(Equal("started\n"))

	g.Expect(parent.Process.Kill()).To(Succeed())
	closed := make(chan error, 1)
	go func() {
		_, err := io.Copy(io.Discard, output)
		closed <- err
	}()
	g.Eventually(closed, "30s").Should(Receive(Succeed()))
	g.Expect(parent.Wait()).To(MatchError(ContainSubstring("killed")))
}
