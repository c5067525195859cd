//go:build tofu

package tofu_test

import (
	"context"
	"encoding/json"
	"encoding/xml"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"

	"github.com/sluice-fleet/sluice/test/controlplane"
	"github.com/sluice-fleet/sluice/test/subprocess"
)

// moto is the address of a stand-in for AWS, on loopback.
type moto string

func startMoto() moto {
	GinkgoHelper()
	t, err := subprocess.NewSupervisor(GinkgoT().TempDir())
	Expect(err).NotTo(HaveOccurred())
	running, stop := context.WithCancel(ctx)
	cmd, log := t.Command(running, filepath.Join(controlplane.OpenTofu(), "moto_server"), "-H", "127.0.0.1", "-p", "0"), gbytes.NewBuffer()
	cmd.Stderr, cmd.Env = log, append(os.Environ(), "MOTO_IAM_LOAD_MANAGED_POLICIES=true")
	Expect(cmd.Start()).To(Succeed())
	DeferCleanup(func() {
		stop()
		_ = t.Wait(cmd) // It reports the signal that it was just sent.
		Expect(t.Close()).To(Succeed())
	})
	address := regexp.MustCompile(`http://127\.0\.0\.1:\d+`)
	Eventually(log.Contents).Should(Or(MatchRegexp(address.String()), ContainSubstring("not found")))
	Expect(string(log.Contents())).To(MatchRegexp(address.String()), "run `make aws-stand-in`")
	return moto(address.Find(log.Contents()))
}

func (m moto) post(path, service, contentType, body string) []byte {
	GinkgoHelper()
	return m.request(http.MethodPost, path, service, contentType, body)
}

func (m moto) request(method, path, service, contentType, body string) []byte {
	GinkgoHelper()
	request, err := http.NewRequestWithContext(ctx, method, string(m)+path, strings.NewReader(body))
	Expect(err).NotTo(HaveOccurred())
	request.Header.Set("Content-Type", contentType)
	// Moto takes the service and the region from here.
	request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=test/20260101/us-west-2/"+service+"/aws4_request, SignedHeaders=host, Signature=0")
	response, err := http.DefaultClient.Do(request)
	Expect(err).NotTo(HaveOccurred())
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	Expect(err).NotTo(HaveOccurred())
	Expect(response.StatusCode).To(Equal(http.StatusOK), "%s", answer)
	return answer
}

// checkKeys has moto refuse all keys but those of its IAM users, or else take any.
func (m moto) checkKeys(check bool) {
	GinkgoHelper()
	freeRequests := "inf"
	if check {
		freeRequests = "0"
	}
	m.post("/moto-api/reset-auth", "", "text/plain", freeRequests)
}

// keyOfAnotherAccount returns an access key id that works, and sees none of the usual account's resources.
func (m moto) keyOfAnotherAccount() string {
	GinkgoHelper()
	var answer struct {
		Key string `xml:"AssumeRoleResult>Credentials>AccessKeyId"`
	}
	query := url.Values{"Action": {"AssumeRole"}, "Version": {"2011-06-15"}, "RoleArn": {"arn:aws:iam::111111111111:role/other"}, "RoleSessionName": {"test"}}
	Expect(xml.Unmarshal(m.post("/", "sts", "application/x-www-form-urlencoded", query.Encode()), &answer)).To(Succeed())
	Expect(answer.Key).NotTo(BeEmpty())
	return answer.Key
}

// vpcs returns the ids of the VPCs in us-west-2, but for the default one.
func (m moto) vpcs() []string {
	GinkgoHelper()
	var answer struct {
		XMLName xml.Name `xml:"DescribeVpcsResponse"`
		IDs     []string `xml:"vpcSet>item>vpcId"`
	}
	query := url.Values{"Action": {"DescribeVpcs"}, "Version": {"2016-11-15"}, "Filter.1.Name": {"is-default"}, "Filter.1.Value.1": {"false"}}
	Expect(xml.Unmarshal(m.post("/", "ec2", "application/x-www-form-urlencoded", query.Encode()), &answer)).To(Succeed())
	return answer.IDs
}

type eksCluster struct {
	Version, Endpoint  string
	ResourcesVpcConfig struct{ SubnetIDs []string }
}

func (m moto) eksCluster(name string) eksCluster {
	GinkgoHelper()
	var answer struct{ Cluster eksCluster }
	Expect(json.Unmarshal(m.request(http.MethodGet, "/clusters/"+name, "eks", "application/json", ""), &answer)).To(Succeed())
	return answer.Cluster
}
