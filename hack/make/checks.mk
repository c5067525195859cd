test demo-gitops test-alerts image-roots: prometheus
sandbox: $(if $(PROMETHEUS),prometheus)

.PHONY: prometheus
prometheus: ## Fetch Prometheus, for the tests and for `make sandbox PROMETHEUS=1`.
	@hack/fetch-prometheus.sh
