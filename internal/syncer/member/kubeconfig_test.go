package member_test

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
)

const secure = "server: 'https://127.0.0.1:1'"

func kubeconfig(cluster, user string) []byte {
	return fmt.Appendf(nil, `
apiVersion: v1
kind: Config
clusters: [{name: c, cluster: {%s}}]
users: [{name: u, user: {%s}}]
contexts: [{name: x, context: {cluster: c, user: u}}]
`, cluster, user)
}

func TestParseKubeconfigRefuses(t *testing.T) {
	for named, file := range map[string][]byte{
		"exec":                        kubeconfig(secure, "exec: {command: 'true', apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never}"),
		"auth-provider":               kubeconfig(secure, "auth-provider: {name: oidc}"),
		"tokenFile":                   kubeconfig(secure, "tokenFile: kubeconfig_test.go"),
		"client-certificate":          kubeconfig(secure, "client-certificate: kubeconfig_test.go"),
		"client-key":                  kubeconfig(secure, "client-key: kubeconfig_test.go"),
		"certificate-authority":       kubeconfig(secure+", certificate-authority: kubeconfig_test.go", ""),
		"--allow-insecure-kubeconfig": kubeconfig(secure+", insecure-skip-tls-verify: true", ""),
		"TLS":                         kubeconfig("server: 'http://127.0.0.1:1'", "token: hunter2"),
		"without credentials":         kubeconfig("server: 'https://me:hunter2@127.0.0.1:1'", ""),
		"inconsistent":                kubeconfig(secure+", proxy-url: 'ftp://me:hunter2@127.0.0.1:1'", ""),
		"current-context":             nil,
		"not a kubeconfig":            []byte("hunter2"),
	} {
		t.Run(named, func(t *testing.T) {
			_, err := member.ParseKubeconfig(file, false)
			NewWithT(t).Expect(err).To(And(
				beProblem(fleetv1.ReasonKubeconfigInvalid), MatchError(ContainSubstring(named)), MatchError(Not(ContainSubstring("hunter2")))))
		})
	}
}

func TestParseKubeconfigAccepts(t *testing.T) {
	g := NewWithT(t)
	g.Expect(member.ParseKubeconfig(kubeconfig(secure, "token: t"), false)).To(HaveField("BearerToken", "t"))
	g.Expect(member.ParseKubeconfig(kubeconfig(secure+", insecure-skip-tls-verify: true", ""), true)).To(HaveField("Insecure", true))
	g.Expect(member.ParseKubeconfig(kubeconfig(secure, "tokenFile: kubeconfig_test.go"), true)).Error().To(HaveOccurred())
}

func beProblem(reason conditions.Reason) types.GomegaMatcher {
	return WithTransform(func(err error) conditions.Reason {
		problem, _ := conditions.FromProblem(err)
		return problem.Reason
	}, Equal(reason))
}
