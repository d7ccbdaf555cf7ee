SERVICES := subscriptions-svc matcher-svc dispatcher-svc audit-svc gateway
COMMANDS := ./tools/cmd/postrider $(foreach service,$(SERVICES),./$(service)/cmd/$(service))

.DEFAULT_GOAL := help
.PHONY: help demo build install test test-faults test-scaled lint generate

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-12s %s\n", $$1, $$2 }' Makefile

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
	@scripts/install-missing.sh postgres redis cc chromium node python
	CGO_ENABLED=1 GORACE=atexit_sleep_ms=0 go test -race $(TESTFLAGS) work

test-faults: ## Inject every fault singly, then FAULTS (200) of them in random sequences from SEED
	@scripts/check-go.sh
	@scripts/install-missing.sh postgres redis
	go test -v -count=1 -timeout=2h ./tools/e2e/faults -singly -faults=$(or $(FAULTS),200) -seed=$(or $(SEED),1)
	go test -count=1 -timeout=1h ./tools/e2e/operations -run NothingIsLeft -drained=100000

test-scaled: ## Run the end-to-end tests with a database per service and a Redis Cluster that fails over
	@scripts/check-go.sh
	@scripts/install-missing.sh postgres redis
	go test -count=1 -timeout=1h $(addprefix ./tools/e2e/,. lifecycle matching migration operations) -scaled

lint: ## Run golangci-lint on every module
	@scripts/check-go.sh
	scripts/lint.sh

generate: ## Regenerate the code under proto/
	@scripts/check-go.sh
	scripts/generate.sh
