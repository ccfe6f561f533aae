# Where `make deps` puts what it does not take from apt-get install.
CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/outflow
export PATH := $(PATH):/usr/sbin:/sbin:$(CACHE)/tools/bin
export OVS_PKGDATADIR = $(realpath $(CACHE)/ovs/usr/share/openvswitch)

# RUN chooses tests by a regular expression, and PKG chooses packages.
RUN ?= .

.PHONY: chaos chaos-kernel build deps test e2e test-kernel test-kernel-core test-cluster bench demo lint generate dist race race-e2e

build:
	go build -o bin/ ./cmd/...

deps:
	@build/deps.sh lab ovn

test: deps
	go test -p 1 -timeout 20m -run '$(value RUN)' $(or $(PKG),./...)

# The race detector needs everything compiled again, which for Kubernetes' libraries takes minutes.
# So it runs on the packages that import none of them.
race: deps
	go test -race $$(go list -test -f '{{.ImportPath}} {{.Deps}}' ./... | awk '!/k8s\.io\// && sub(/\.test$$/, "", $$1) {print $$1}')

# The end-to-end tests, on programs that end at their first race.
race-e2e:
	go build -race -o bin/race/ ./cmd/...
	GORACE='halt_on_error=1 atexit_sleep_ms=0' OUTFLOW_LAB_PROGRAMS=$(CURDIR)/bin/race $(MAKE) e2e

e2e: PKG = ./test/e2e
e2e: test

test-kernel:
	@build/deps.sh lab ovn kernel
	build/test-kernel.sh $(or $(PKG),./test/e2e) -test.run '$(value RUN)'

# What CI runs on the kernel datapath.
test-kernel-core: RUN = ^TestCore
test-kernel-core: test-kernel

# The chart, on two QEMU nodes with a real kubelet and containerd.
test-cluster:
	@build/deps.sh lab kernel cluster
	test/cluster/run.sh

FAULTS ?= 200
SEED ?= $(shell date +%s)
CHAOS = -test.run '^TestChaos$$' -test.timeout 0 -chaos.faults $(FAULTS) -chaos.seed $(SEED)

chaos: deps
	go test ./test/e2e -v $(CHAOS)

chaos-kernel:
	@build/deps.sh lab kernel
	build/test-kernel.sh ./test/e2e $(CHAOS)

# The programs are compiled as they are shipped. RUN chooses parts: see docs/performance.md.
bench: BENCH = -test.run '^$$' -test.bench '$(value RUN)' -test.benchtime 1x -test.timeout 1h
bench: export OUTFLOW_LAB_PROGRAMS = $(CURDIR)/bin/shipped
bench:
	@build/deps.sh lab kernel ovn
	build/compile.sh bin/shipped && go build -o bin/shipped/ ./cmd/outflow-lab
	go test -c -o bin/ ./test/bench
	if bin/bench.test -test.list '$(value RUN)' | grep -q Throughput; then \
		OUTFLOW_BENCH_DATAPATH=system build/vm.sh bin/bench.test $(BENCH) -test.bench Throughput; fi
	bin/bench.test $(BENCH)

demo: deps build
	go run ./test/demo

lint:
	@build/deps.sh lint
	go vet ./...
	$(CACHE)/tools/bin/golangci-lint run

# The chart takes its CRDs from crds, so that goes first.
generate:
	go generate ./crds ./...

dist:
	build/dist.sh
