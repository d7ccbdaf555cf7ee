SERVICES := subscriptions-svc matcher-svc dispatcher-svc audit-svc gateway
COMMANDS := ./tools/cmd/postrider $(foreach service,$(SERVICES),./$(service)/cmd/$(service))

.DEFAULT_GOAL := help
.PHONY: help demo build install dist typescript test test-bench test-chart test-chart-api test-destinations test-faults test-packages test-postfix test-scaled test-upgrade lint generate

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-18s %s\n", $$1, $$2 }' Makefile

demo: build ## Deliver examples/ to a local receiver and stay up (ONCE=1 exits instead)
	@scripts/install-missing.sh postgres redis
	bin/postrider demo $(if $(filter 1,$(ONCE)),--once)

build: ## Write postrider and the five services to bin/
	@scripts/check-go.sh
	go build -o bin/ $(COMMANDS)

install: ## Put the same binaries in GOBIN
	@scripts/check-go.sh
	go install $(COMMANDS)
	@echo "Installed in $$(dirname "$$(go list -f '{{.Target}}' ./tools/cmd/postrider)")"

dist: typescript ## Write archives for Linux and macOS, a wheel, an npm tarball and their checksums to dist/
	@scripts/check-go.sh
	@scripts/install-missing.sh flit
	scripts/dist.sh

typescript: node_modules/.package-lock.json ## Build the TypeScript SDK and its example
	npm run --silent build --workspaces

node_modules/.package-lock.json: package-lock.json
	@scripts/install-missing.sh npm
	npm ci --silent

test: typescript ## Run all but the long suites, with the race detector, on real Postgres and Redis
	@scripts/check-go.sh
	@scripts/install-missing.sh postgres pgbouncer redis rabbitmq tinyproxy microsocks uwsgi openssl cc chromium python cryptography flit curl git
	cd sdk/python && python3 -m unittest
	cd sdk/typescript && node --test --test-reporter=dot verify.test.js client.test.js
	CGO_ENABLED=1 GORACE=atexit_sleep_ms=0 go test -race $(TESTFLAGS) work

test-bench: ## Run every scenario of the benchmark at a tiny size
	@scripts/check-go.sh
	@scripts/install-missing.sh postgres redis rabbitmq
	go test -count=1 -timeout=20m -tags long ./tools/cmd/postrider -run Bench

test-chart: ## Lint and render the Helm chart, and run its pods as processes
	@scripts/check-go.sh
	@scripts/install-missing.sh postgres redis
	scripts/test-chart.sh $(TESTFLAGS)

test-chart-api: ## The same, and install the chart on Kubernetes' API server from conda-forge
	$(MAKE) test-chart TESTFLAGS="--api-server $(TESTFLAGS)"

test-destinations: ## Deliver to SeaweedFS and moto from conda-forge, and kill each server under load
	@scripts/check-go.sh
	@scripts/install-missing.sh postgres redis rabbitmq
	scripts/test-destinations.sh $(TESTFLAGS)

test-faults: ## Inject every fault singly, then FAULTS (250) of them in random sequences from each SEED (1 2)
	@scripts/check-go.sh
	@scripts/install-missing.sh postgres redis
	go test -v -count=1 -timeout=20m ./tools/e2e/faults -run Gaps -slow
	$(MAKE) --jobs --output-sync $(addprefix faults-from-seed-,$(or $(SEED),1 2))
	go test -v -count=1 -timeout=20m -tags long ./tools/e2e/faults -run TheRelay
	go test -count=1 -timeout=1h ./tools/e2e/operations -run NothingIsLeft -drained=100000

faults-from-seed-%:
	go test -v -count=1 -timeout=2h -tags long ./tools/e2e/faults -skip 'Gaps|TheRelay' -faults=$(or $(FAULTS),250) -seed=$*

test-packages: typescript ## Build every package in a clone, install it, and follow the quickstart with it
	@scripts/check-go.sh
	@scripts/install-missing.sh postgres redis python cryptography flit curl git
	go test -count=1 -timeout=20m -tags long ./tools/e2e/packages

test-postfix: ## Send mail to a private copy of Debian's Postfix (needs root, and installs nothing)
	@scripts/check-go.sh
	@scripts/install-missing.sh postgres
	rm -rf .cache/postfix && mkdir -p .cache/postfix
	cd .cache/postfix && apt-get download postfix && dpkg -x postfix_*.deb .
	go test -count=1 -timeout=5m ./audit-svc/internal/mail -run Postfix -postfix="$(CURDIR)/.cache/postfix"

test-scaled: ## Run the end-to-end tests with a database per service and a Redis Cluster that fails over
	@scripts/check-go.sh
	@scripts/install-missing.sh postgres redis
	go test -count=1 -timeout=1h $(addprefix ./tools/e2e/,. lifecycle matching migration operations) -scaled

test-upgrade: ## Upgrade from each commit in releases.txt, with stored data and under traffic
	@scripts/check-go.sh
	@scripts/install-missing.sh postgres redis git
	go test -v -count=1 -timeout=1h -tags long ./tools/e2e/upgrade -long

lint: typescript ## Run the linters and type checkers of Go, Python and TypeScript
	@scripts/check-go.sh
	scripts/lint.sh

generate: ## Regenerate the code under proto/, and the clients
	@scripts/check-go.sh
	scripts/generate.sh
