# The manual's generated tables. `make test` fails while one is stale.

.PHONY: docs

docs: ## Write the manual's tables of settings, flags, status fields and metrics again
	SLIMHUB_TEST_WRITE_MANUAL=1 CGO_ENABLED=0 $(GO) test -count=1 -p 1 -run '^TestManualTable' ./cmd/slimhub/internal/... ./e2e
