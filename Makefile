# Needs Go and make. Each target installs the other tools that it needs.

TOOLS := $(CURDIR)/.tools
# Each recipe sets the PATH itself, since the make that ships with macOS does not search a PATH set here.
WITH_TOOLS := PATH="$(TOOLS)/bin:$(TOOLS)/redis/bin:$(TOOLS)/lint/bin:$(TOOLS)/node/bin:$(TOOLS)/prometheus/usr/bin:$(TOOLS)/kubernetes/bin:$(TOOLS)/gitea/bin:$$PATH"
# The chart's tests run Kubernetes' own programs, which need Linux, and come from conda-forge unless they are installed.
CHART ?= $(shell [ "$$(uname -s)" = Linux ] && $(WITH_TOOLS) sh -c '[ "$$(uname -m)" = x86_64 ] && command -v micromamba || command -v kube-apiserver' >/dev/null && echo yes)
# Tests need no debugging data. These large dependencies do little in a test, and compile a quarter faster without inlining.
SELDOM_RUN := github.com/openai github.com/anthropics github.com/xuri github.com/modelcontextprotocol github.com/jackc cel.dev \
	google.golang.org go.opentelemetry.io go.temporal.io modernc.org
# Tests, the programs that they build, vet and lint all use these flags, and so share one build.
CHECKED_FLAGS := $(shell go env GOFLAGS) -race -ldflags=-w -gcflags=all=-dwarf=false $(foreach path,$(SELDOM_RUN),'-gcflags=$(path)/...=-dwarf=false -l')
CHECKED := $(WITH_TOOLS) GOFLAGS="$(CHECKED_FLAGS)$(if $(CHART), -tags=chart)"
# End-to-end tests often wait for leases and elections, so a small machine tests more packages at once than it has cores.
TEST_JOBS ?= $(if $(filter 1 2,$(shell getconf _NPROCESSORS_ONLN)),-p 3)

PACKAGES ?= ./...
TICKETS ?= examples/sprint.csv
# The benchmark compares a scan's CPU time with that of this build.
BASELINE_COMMIT := 561cce8
BASELINE := bin/agentfleet-$(BASELINE_COMMIT)
# Runs a command on PACKAGES. For ./..., the command runs on the benchmark's module too.
on-packages = $(1) $(PACKAGES)$(if $(filter ./...,$(PACKAGES)), && cd bench && $(1) ./...)

.DEFAULT_GOAL := help
FETCHED := redis-server golangci-lint mcp-servers prometheus chromium gitea postgres temporal
.PHONY: help build install dist demo scan test simulate chaos measure-cost bench llama vet lint fmt ci checked-flags chart-tools $(FETCHED)

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  %-13s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build bin/agentfleet
	go build -o bin/agentfleet ./cmd/agentfleet

install: ## Install agentfleet in Go's bin folder
	go install ./cmd/agentfleet

dist: ## Build release archives and checksums in dist/; VERSION=0.1.0 and TARGETS=linux/amd64 are optional
	go run ./deploy/release -version "$(or $(VERSION),$(shell git describe --tags --always --dirty))" $(if $(TARGETS),-targets "$(TARGETS)")

demo: build ## Scan the example sprint as a dry run: no key, no cost
	bin/agentfleet batch run sprint-scan --tickets "$(TICKETS)" --dry-run

scan: build ## Scan the example sprint, or TICKETS=FILE, with a real model
	bin/agentfleet batch run sprint-scan --tickets "$(TICKETS)"

# The vet target covers what go test would vet, and vetting twice means analysing every dependency twice.
# Without GORACE, the race detector makes every test binary wait a second at exit.
test: chart-tools redis-server mcp-servers prometheus chromium gitea ## Run the tests with the race detector, on real Redis, NATS, Prometheus, Gitea, MCP servers and Chromium
	$(call on-packages,$(CHECKED) GORACE=atexit_sleep_ms=0 go test -vet=off $(TEST_JOBS))
	@test -n "$(CHART)" || echo "NOT RUN: the Helm chart's tests. They need Linux, with micromamba or with helm, kube-apiserver and etcd." >&2

simulate: ## Run 10,000 seeds of the fault simulation, or SEEDS=N
	go test -count=1 -timeout=2h ./e2e/sim -seeds $(or $(SEEDS),10000)

# The test has no network of the machine's, so the build fetches the modules first.
chaos: build redis-server ## Put real processes through 100 faults, or FAULTS=N, and print the figures; SEED=N varies them
	$(WITH_TOOLS) go test -vet=off -count=1 -timeout=1h -v ./e2e/chaos -run "Faults|Cancel|SingleRun" -long \
		-seed $(or $(SEED),1) -faults $(or $(FAULTS),100) -partitions=$(or $(PARTITIONS),true)

measure-cost: redis-server ## Measure a sprint's bill, and how much of a cap and of a rate limit gets used, in under ten minutes
	go test -count=1 -v -run Limits ./internal/policy/budget
	$(WITH_TOOLS) go test -timeout=1h -v -run '^$$' -bench . -benchtime 1x ./e2e/cost

bench: build $(BASELINE) redis-server postgres temporal ## Measure a scan beside an older build, and steps beside DBOS and Temporal, on Linux; BENCH="-only scan_redis -rounds 1" narrows it
	go build -C bench -o ../bin/bench .
	@export $(WITH_TOOLS) && PATH="$(TOOLS)/postgres/bin:$(TOOLS)/temporal/bin:$$PATH" && \
		redis-server --version && postgres --version && temporal --version && \
		exec bin/bench -binary bin/agentfleet -baseline $(BASELINE) $(BENCH)

$(BASELINE):
	@git cat-file -e $(BASELINE_COMMIT) 2>/dev/null || \
		{ echo "The benchmark builds commit $(BASELINE_COMMIT), which this clone lacks. In a shallow clone, run: git fetch --unshallow" >&2; exit 2; }
	mkdir -p "$(TOOLS)/$(BASELINE_COMMIT)"
	git archive $(BASELINE_COMMIT) | tar -x -C "$(TOOLS)/$(BASELINE_COMMIT)"
	go build -C "$(TOOLS)/$(BASELINE_COMMIT)" -buildvcs=false -o "$(CURDIR)/$@" ./cmd/agentfleet
	rm -r "$(TOOLS)/$(BASELINE_COMMIT)"

llama: ## Run the router example against a running llama-server: LLAMA_URL=http://127.0.0.1:8080
	@test -n "$(LLAMA_URL)" || { echo "Start llama-server and name it: make llama LLAMA_URL=http://127.0.0.1:8080" >&2; exit 2; }
	@$(MAKE) --no-print-directory build
	go test -tags llama -count=1 -timeout 0 -v ./e2e/llama -url "$(LLAMA_URL)"

vet: ## Run go vet
	$(call on-packages,$(CHECKED) go vet)

# A cache shared with another checkout would report that checkout's paths, which the exclusions do not match.
lint: golangci-lint ## Run golangci-lint, which checks formatting too
	$(call on-packages,$(CHECKED) GOLANGCI_LINT_CACHE="$(TOOLS)/lint-cache" golangci-lint run)

fmt: golangci-lint ## Format the code
	$(call on-packages,$(WITH_TOOLS) golangci-lint fmt)

ci: ## Run all that CI runs
	.ci/run

checked-flags:
	@echo "$(CHECKED_FLAGS)"

$(FETCHED):
	@$(WITH_TOOLS) sh .ci/get-tool $@ "$(TOOLS)"

chart-tools:
	@test -z "$(CHART)" || $(WITH_TOOLS) sh .ci/get-tool kubernetes "$(TOOLS)"
