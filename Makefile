SERVICES := subscriptions-svc matcher-svc dispatcher-svc audit-svc gateway
COMMANDS := ./tools/cmd/postrider $(foreach service,$(SERVICES),./$(service)/cmd/$(service))

.DEFAULT_GOAL := help
.PHONY: help demo build install test lint generate

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "  make %-9s %s\n", $$1, $$2 }' Makefile

demo: build ## Deliver examples/ to a local receiver and stay up (ONCE=1 exits instead)
	@scripts/install-missing.sh postgres redis
	bin/postrider demo --examples examples $(if $(filter 1,$(ONCE)),--once)

build: ## Write postrider and the five services to bin/
	@scripts/check-go.sh
	go build -o bin/ $(COMMANDS)

install: ## Put the same binaries in GOBIN
	@scripts/check-go.sh
	go install $(COMMANDS)

test: ## Run every test, with the race detector, on real Postgres and Redis
	@scripts/check-go.sh
	@scripts/install-missing.sh postgres redis cc
	CGO_ENABLED=1 GORACE=atexit_sleep_ms=0 go test -race $(TESTFLAGS) work

lint: ## Run golangci-lint on every module
	@scripts/check-go.sh
	scripts/lint.sh

generate: ## Regenerate the code under proto/
	@scripts/check-go.sh
	scripts/generate.sh
