build: plugin

# kubectl completes a plugin's arguments by running kubectl_complete-NAME.
.PHONY: plugin
plugin: ## Build bin/kubectl-sluice.
	go build -o bin/kubectl-sluice ./cmd/kubectl-sluice
	@ln -sf kubectl-sluice bin/kubectl_complete-sluice
