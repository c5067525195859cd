.PHONY: demo-provision
demo-provision: sandbox-parts opentofu aws-stand-in ## Wait for a Cluster, build a VPC on a local stand-in for AWS, and destroy it.
	@$(SANDBOX) --members 1 --run hack/demo-provision.sh

.PHONY: test-tofu
test-tofu: build kubernetes opentofu aws-stand-in ## Run the tests that need tofu, the AWS provider and moto.
	$(GO_TEST) -tags tofu -count=1 -timeout=15m $(TESTFLAGS) ./test/tofu

.PHONY: opentofu
opentofu: ## Fetch tofu.
	@hack/fetch-opentofu.sh tofu

.PHONY: aws-stand-in
aws-stand-in: ## Fetch moto and the AWS provider, which take 2 GB.
	@hack/fetch-opentofu.sh aws

# The sandbox is of use without tofu too.
sandbox: opentofu-if-possible
.PHONY: opentofu-if-possible
opentofu-if-possible:
	@hack/fetch-opentofu.sh tofu || true
