TOOLS := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/outflow/tools/bin
export PATH := $(PATH):/usr/sbin:/sbin:$(TOOLS)

# RUN chooses tests by a regular expression, and PKG chooses packages.
RUN ?= .

.PHONY: build deps test e2e test-kernel test-kernel-core demo lint generate dist

build:
	go build -o bin/ ./cmd/...

deps:
	@build/deps.sh lab

test: deps
	go test -p 1 -timeout 20m -run '$(value RUN)' $(or $(PKG),./...)

e2e: PKG = ./test/e2e
e2e: test

test-kernel:
	@build/deps.sh lab kernel
	build/test-kernel.sh $(or $(PKG),./test/e2e) -test.run '$(value RUN)'

# What CI runs on the kernel datapath.
test-kernel-core: RUN = ^TestCore
test-kernel-core: test-kernel

demo: deps build
	go run ./test/demo

lint:
	@build/deps.sh lint
	go vet ./...
	$(TOOLS)/golangci-lint run

# The chart takes its CRDs from crds, so that goes first.
generate:
	go generate ./crds ./...

dist:
	build/dist.sh
