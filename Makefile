# Each target installs what it lacks through scripts/setup.sh.

SUDO := $(if $(filter 0,$(shell id -u)),,sudo -E env "PATH=$(PATH):/usr/sbin:/sbin")
TOOLS := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/dmbpf/bin
BINARY ?= bin/dmbpf
sources = $(wildcard $(shell git ls-files --cached --others --exclude-standard $(1)))

.PHONY: build package demo test fuzz lint generate check-generated bench bench-quick gpu-check clean

# go-nvml names driver functions that must stay unresolved on a machine without the driver.
build:
	CGO_CFLAGS="-O2 -g -Wno-deprecated-declarations" \
		go build -buildvcs=true -trimpath -ldflags=-extldflags=-Wl,-z,lazy -o $(BINARY) ./cmd/dmbpf

package:
	scripts/setup.sh package
	scripts/package.sh

demo:
	scripts/setup.sh demo
	$(MAKE) build
	mkdir -p build
	mpicc.openmpi -O2 -o build/heat examples/heat.c
	$(SUDO) rm -rf build/demo.dmbpf
	$(SUDO) bin/dmbpf run --web --keep-open -o build/demo.dmbpf -- \
		mpiexec.openmpi --allow-run-as-root --oversubscribe -n 4 build/heat 8

# One package at a time, because MPI jobs take every core. `make test TEST='-run Truth ./e2e'` picks some.
TEST ?= ./...
test:
	scripts/setup.sh test
	go test -p 1 -count 1 -timeout 15m $(if $(SUDO),-exec '$(SUDO)') $(TEST)

lint:
	scripts/setup.sh lint
	go vet ./...
	$(TOOLS)/golangci-lint run --allow-parallel-runners ./...
	npm --prefix ui/web/page run lint
	shellcheck .ci/run $(call sources,'*.sh')
	clang-format-14 --dry-run --Werror $(call sources,'*.c' '*.h' '*.cpp' '*.cu')

# The committed BPF objects come from Debian 12's clang 14; another compiler gives other bytes.
generate:
	scripts/setup.sh generate
	BPF2GO_CC=clang-14 BPF2GO_STRIP=llvm-strip-14 go generate ./...
	npm --prefix ui/web/page run bundle

check-generated:
	scripts/check-generated.sh

# `make bench BENCH=--help` lists the sections and their flags.
bench:
	scripts/setup.sh bench
	$(MAKE) build
	go build -o bin/bench ./bench
	$(SUDO) bin/bench $(BENCH)

bench-quick:
	$(MAKE) bench BENCH='--repetitions 3 --workloads melt,flow,pingpong --tools default,exact'

# It needs a GPU, nvcc and PyTorch, and no Go: DMBPF may have been built elsewhere. KEEP names a new folder for the recordings.
DMBPF ?= bin/dmbpf
gpu-check:
	$(SUDO) env -u SUDO_UID -u SUDO_GID -u SUDO_USER python3 -B scripts/gpu-check/check.py $(DMBPF) $(KEEP)

clean:
	$(SUDO) rm -rf bin build

# `make test` runs only the seeds of the fuzz targets.
FUZZTIME ?= 30s
fuzz:
	git grep -o '^func Fuzz[A-Za-z]*' -- '*_test.go' | while IFS=' :' read -r file _ target; do \
		go test -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 2s "./$$(dirname $$file)" || exit; \
	done
