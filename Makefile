# "make help" lists the targets. build, run and test need only Go.

# Without this tag the SQL engine needs cgo and ICU.
TAGS := gms_pure_go
# Go turns cgo off where it finds no C compiler, and the race detector needs it.
RACE := $(if $(filter 1,$(shell go env CGO_ENABLED)),CGO_ENABLED=1 go test -race -gcflags=all=-dwarf=false,go test)
export CGO_ENABLED := 0

TOOLS := $(CURDIR)/.tools
LINT_VERSION := 2.12.2
LINT := $(TOOLS)/lint-$(LINT_VERSION)/bin/golangci-lint
GO_TPC := $(TOOLS)/go-tpc
export MYSQL_HOME ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/peer-mysql
export PATH := $(TOOLS):$(PATH)

# "make vet" does the vetting, once.
TEST_FLAGS := -vet=off -timeout 30m
# Go's test cache cannot see that the binary under test has changed.
E2E_FLAGS := $(TEST_FLAGS) -count 1

.PHONY: build run test test-unit test-e2e test-tools soak fuzz bench lint vet generate sysbench mysql postgres help
.PHONY: bench-failover bench-rebalance bench-refill saturate

build: ## Write bin/shoal, one static binary
	go build -tags $(TAGS) -o bin/shoal ./node/cmd/shoal

run: build ## Start three local nodes with a small sample
	exec bin/shoal demo

test: test-unit test-e2e ## Run the tests that need only Go

test-unit: ## Test each package, with the race detector if there is a C compiler
	$(RACE) -tags $(TAGS) $(TEST_FLAGS) $$(go list -tags $(TAGS) ./... | grep -v /e2e)

test-e2e: ## Test real processes
	go test -tags $(TAGS) $(E2E_FLAGS) ./e2e/...

test-tools: mysql sysbench postgres $(GO_TPC) ## Test with the mysql client, PostgreSQL, sysbench and go-tpc, installing them
	go test -tags $(TAGS),external $(E2E_FLAGS) -p 1 -run 'MySQLClient|Postgres|Sysbench|TPCC' -skip TPCC/nodes=1 \
		./mgmt/state ./sqlfront/wire ./e2e

MEASURE := go test -tags $(TAGS),external -vet=off -count 1 -timeout 0 -v ./e2e

bench-failover: postgres ## Kill and freeze nodes under load, and print the clients' pauses
	$(MEASURE) -run EachOfThree -runs 7
	$(MEASURE) -run EachOfTwo -runs 10

bench-rebalance: ## Grow, restart and shrink a cluster under load, and print the clients' pauses and rates
	$(MEASURE) -run PlannedChanges -ballast 100 -load 20s

bench-refill: ## Time the refilling of a node with 1 GB, and Galera's
	$(MEASURE) -run Refill -ballast 1000

saturate: ## Keep all cores busy for ten minutes, and expect no failover
	$(MEASURE) -run Saturation -ballast 100 -load 10m

LOAD ?= 1m
ROUNDS ?= 3
soak: mysql sysbench postgres $(GO_TPC) ## Try many seeds, and repeat the tests of real processes ROUNDS times under LOAD of load
	go test -tags $(TAGS) -timeout 0 ./txn -seeds 100
	go test -tags $(TAGS),external -timeout 0 -count $(ROUNDS) -failfast -skip Refill ./e2e -load $(LOAD)

FUZZ_TIME ?= 5m
fuzz: ## Run each fuzz test for FUZZ_TIME
	@grep -rHo --include '*_test.go' '^func Fuzz[A-Za-z0-9_]*' . | while IFS=': ' read -r file _ name; do \
		go test -tags $(TAGS) -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZ_TIME) "$$(dirname "$$file")" || exit 1; \
	done

bench: build mysql sysbench ## Compare with MySQL under sysbench; ARGS=-help lists the choices
	go run -tags $(TAGS) ./e2e/cmd/bench $(ARGS)

lint: $(LINT) ## Run golangci-lint on all code and tests
	$(LINT) run

vet: ## Run go vet
	go vet -tags $(TAGS),external ./...

generate: ## Regenerate the codecs of messages
	GOFLAGS=-tags=$(TAGS) go generate ./...

$(LINT):
	micromamba create -y -q -p $(TOOLS)/lint-$(LINT_VERSION) -c conda-forge golangci-lint=$(LINT_VERSION)

$(GO_TPC):
	GOBIN=$(TOOLS) go install github.com/pingcap/go-tpc/cmd/go-tpc@v1.0.7

mysql:
	e2e/peer install mysql
	@mkdir -p $(TOOLS) && ln -sf $(MYSQL_HOME)/bin/mysql $(TOOLS)/mysql # ahead of MariaDB's client of that name

apt_install = { apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends $(1); } || \
	{ echo 'Install $(1), then try again.' >&2; exit 1; }

sysbench:
	@command -v sysbench >/dev/null || $(call apt_install,sysbench)

postgres:
	@command -v initdb >/dev/null || test -n "$(wildcard /usr/lib/postgresql/*/bin/initdb)" || $(call apt_install,postgresql)

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)
