package kubeconfig_test

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/kubeconfig"
)

const secure = "server: 'https://127.0.0.1:1'"

func fileWith(cluster, user string) []byte {
	return fmt.Appendf(nil, `
apiVersion: v1
kind: Config
clusters: [{name: c, cluster: {%s}}]
users: [{name: u, user: {%s}}]
contexts: [{name: x, context: {cluster: c, user: u}}]
`, cluster, user)
}

func TestParseRefuses(t *testing.T) {
	for named, file := range map[string][]byte{
		"exec":                        fileWith(secure, "exec: {command: 'true', apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never}"),
		"auth-provider":               fileWith(secure, "auth-provider: {name: oidc}"),
		"tokenFile":                   fileWith(secure, "tokenFile: kubeconfig_test.go"),
		"client-certificate":          fileWith(secure, "client-certificate: kubeconfig_test.go"),
		"client-key":                  fileWith(secure, "client-key: kubeconfig_test.go"),
		"certificate-authority":       fileWith(secure+", certificate-authority: kubeconfig_test.go", ""),
		"--allow-insecure-kubeconfig": fileWith(secure+", insecure-skip-tls-verify: true", ""),
		"TLS":                         fileWith("server: 'http://127.0.0.1:1'", "token: hunter2"),
		"without credentials":         fileWith("server: 'https://me:hunter2@127.0.0.1:1'", ""),
		"inconsistent":                fileWith(secure+", proxy-url: 'ftp://me:hunter2@127.0.0.1:1'", ""),
		"current-context":             nil,
		"not a kubeconfig":            []byte("hunter2"),
	} {
		t.Run(named, func(t *testing.T) {
			_, err := kubeconfig.Parse(file, false)
			NewWithT(t).Expect(err).To(And(
				beProblem(fleetv1.ReasonKubeconfigInvalid), MatchError(ContainSubstring(named)), MatchError(Not(ContainSubstring("hunter2")))))
		})
	}
}

func TestParseAccepts(t *testing.T) {
	g := NewWithT(t)
	g.Expect(kubeconfig.Parse(fileWith(secure, "token: t"), false)).To(HaveField("BearerToken", "t"))
	g.Expect(kubeconfig.Parse(fileWith(secure+", insecure-skip-tls-verify: true", ""), true)).To(HaveField("Insecure", true))
	g.Expect(kubeconfig.Parse(fileWith(secure, "tokenFile: kubeconfig_test.go"), true)).Error().To(HaveOccurred())
}

func beProblem(reason conditions.Reason) types.GomegaMatcher {
	return WithTransform(func(err error) conditions.Reason {
		problem, _ := conditions.FromProblem(err)
		return problem.Reason
	}, Equal(reason))
}
