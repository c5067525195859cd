//go:build ui

package ui_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	. "github.com/sluice-fleet/sluice/test/harness"
)

var _ = Describe("The server", func() {
	It("listens on loopback, and acts only for its own pages, with the launch's token", func() {
		apply(`{apiVersion: fleet.sluice.dev/v1alpha1, kind: Placement, metadata: {name: shop}, spec: {targetSelector: {}, sources: [{configMapRef: {name: shop}}]}}`)
		s, other := serve(box.Kubeconfig), serve(box.Kubeconfig)
		Expect(s.link.Hostname()).To(Equal("127.0.0.1"))
		bearer := func(s server) string { return "Bearer " + strings.TrimPrefix(s.link.Fragment, "token=") }
		suspend := fmt.Sprintf(`{"verb":"suspend","kind":"placements","namespace":%q,"name":"shop","uid":%q}`, hub.Name, Get[fleetv1.Placement](hub, "shop").UID)
		send := func(method, path, body, header, value string) (int, http.Header) {
			request := must(http.NewRequestWithContext(ctx, method, "http://"+s.link.Host+path, strings.NewReader(body)))
			request.Header.Set("Authorization", bearer(s))
			if request.Header.Set(header, value); header == "Host" {
				request.Host = value
			}
			response, err := http.DefaultClient.Do(request)
			Expect(err).NotTo(HaveOccurred())
			defer response.Body.Close()
			if method == http.MethodPost {
				GinkgoWriter.Printf("%s\n", must(io.ReadAll(response.Body)))
			}
			return response.StatusCode, response.Header
		}

		for _, refused := range []struct {
			body, header, value string
			code                int
		}{
			{suspend, "Authorization", "", http.StatusUnauthorized},
			{suspend, "Authorization", bearer(other), http.StatusUnauthorized},
			{suspend, "Host", "example.com:" + s.link.Port(), http.StatusMisdirectedRequest},
			{suspend, "Origin", "http://" + other.link.Host, http.StatusForbidden},
			{suspend, "Sec-Fetch-Site", "same-site", http.StatusForbidden},
			{strings.Replace(suspend, `"uid":"`, `"uid":"earlier-`, 1), "Accept", "*/*", http.StatusConflict},
			{strings.Replace(suspend, "suspend", "delete", 1), "Accept", "*/*", http.StatusConflict},
			{strings.Repeat(" ", 1<<20) + suspend, "Accept", "*/*", http.StatusBadRequest},
		} {
			code, _ := send(http.MethodPost, "/api/actions", refused.body, refused.header, refused.value)
			Expect(code).To(Equal(refused.code), "%s: %s", refused.header, refused.value)
		}
		Expect(Get[fleetv1.Placement](hub, "shop").Spec.Suspend).To(BeFalse())
		code, _ := send(http.MethodGet, "/api/ns/"+hub.Name, "", "Authorization", "")
		Expect(code).To(Equal(http.StatusUnauthorized))
		_, headers := send(http.MethodGet, "/", "", "Authorization", "")
		Expect(headers.Get("Content-Security-Policy")).To(And(HavePrefix("default-src 'none'"), Not(ContainSubstring("unsafe"))))

		code, _ = send(http.MethodPost, "/api/actions", suspend, "Origin", "http://"+s.link.Host)
		Expect(code).To(Equal(http.StatusOK))
		Expect(Get[fleetv1.Placement](hub, "shop").Spec.Suspend).To(BeTrue())
	})
})
