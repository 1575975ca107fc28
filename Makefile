# Each target installs what it needs. Everything builds in release mode, so wasmtime is compiled only once.

VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
WASMTIME_VERSION := 48.0.8
# Outside the checkout, because it takes minutes to build.
TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/taskstore
export WASMTIME ?= $(TOOLS)/wasmtime-$(WASMTIME_VERSION)/bin/wasmtime
TARGET := $(abspath $(or $(CARGO_TARGET_DIR),target))
WASM := $(TARGET)/taskstore.wasm
VENV := $(CURDIR)/tests/clients/.venv/bin
CLIENTS := tests/clients/node_modules/.installed tests/clients/.venv/.installed

# $(call need,COMMAND,PACKAGES): installs Debian's PACKAGES unless COMMAND works.
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
need = $(1) >/dev/null 2>&1 || { $(SUDO) apt-get update && $(SUDO) apt-get install -y $(2); } \
	|| { echo "Install $(2), and try again." >&2; exit 1; }

.PHONY: build demo test test-install lint simulate replay fuzz bench dist component packages wasm-target

build: wasm-target
	cargo build --release --locked

demo: build
	PATH="$(TARGET)/release:$$PATH" sh docs/demo.sh

test: build packages $(WASMTIME) $(CLIENTS)
	@$(call need,bwrap --version,bubblewrap)
	@$(call need,git --version,git)
	@$(call need,ls /usr/lib/postgresql/*/bin/initdb,postgresql)
	@$(call need,(chromium --version && dot -V),chromium graphviz)
	@$(call need,(ip -V && openssl version && faketime now true),iproute2 openssl faketime)
	cargo test --release --locked

# Installs in every way that the README gives, and so compiles wasmtime once more.
test-install: dist
	CARGO_TARGET_DIR=$(TARGET)/install sh tests/install.sh

lint: packages $(CLIENTS)
	@cargo fmt --version >/dev/null 2>&1 && cargo clippy --version >/dev/null 2>&1 || rustup component add rustfmt clippy
	cargo fmt --all --check
	cargo clippy --release --locked --workspace --all-targets -- -D warnings
	cargo clippy --release --locked --target wasm32-wasip2 -p taskstore-component -p taskstore-database \
		-p taskstore-wasi -p taskstore-probe --lib --examples -- -D warnings
	$(VENV)/ruff check && $(VENV)/ruff format --check host tests docs/*.py
	cd host/python && $(VENV)/mypy --strict src hatch_build.py
	cd host/node && npx eslint . && npx tsc --noEmit
	tests/clients/node_modules/.bin/eslint --config tests/clients/eslint.config.js tests/clients host/cli/src/board

SEEDS ?= 1000000
simulate:
	cargo run --release --locked -p taskstore-simulation --example simulate -- --seeds $(SEEDS)

replay:
	cargo run --release --locked -p taskstore-simulation --example simulate -- --replay $(SEED)

# Each reader in turn, for SECONDS. What makes one fail is left in $(TARGET)/fuzz.
READERS ?= journal index task-file plan import
SECONDS ?= 180
COVERAGE := -Cpasses=sancov-module -Cdebug-assertions $(addprefix -Cllvm-args=-sanitizer-coverage-,\
	level=4 inline-8bit-counters pc-table trace-compares)
fuzz:
	RUSTFLAGS='$(COVERAGE)' cargo build --release --locked -p taskstore-fuzz --example fuzz --target host-tuple \
		--target-dir $(TARGET)/fuzz
	cd $(TARGET)/fuzz && for reader in $(READERS); do mkdir -p $$reader && READER=$$reader ./*/release/examples/fuzz \
		-max_total_time=$(SECONDS) -timeout=20 -artifact_prefix=$$reader- $$reader || exit; done

bench: build packages $(WASMTIME) $(CLIENTS)
	@$(call need,sqlite3 -version,sqlite3)
	@$(call need,ls /usr/lib/postgresql/*/bin/initdb,postgresql)
	@$(call need,env time --version,time)
	cargo bench --locked --bench compare -- $(PARTS)

dist: build packages $(CLIENTS)
	rm -rf dist $(TARGET)/package && mkdir -p dist host/runtime/prebuilt
	cp $(WASM) dist/
	tar -czf dist/taskstore-wit-$(VERSION).tar.gz LICENSE wit
	tar -czf dist/taskstore-$(VERSION)-$$(rustc --print host-tuple).tar.gz LICENSE README.md -C $(TARGET)/release taskstore
	cp $(TARGET)/guest/wasm32-wasip2/guest/taskstore_*.wasm host/runtime/prebuilt/
	cargo package --quiet --no-verify --allow-dirty --workspace \
		--exclude taskstore-component --exclude taskstore-database --exclude taskstore-wasi \
		--exclude taskstore-fuzz --exclude taskstore-probe \
		--exclude taskstore-simulation --exclude taskstore-tests
	rm -r host/runtime/prebuilt && cp $(TARGET)/package/*.crate dist/
	$(VENV)/pip wheel --quiet --no-deps --wheel-dir dist host/python
	cp LICENSE host/node/ && cd host/node && npm pack --silent --pack-destination ../../dist

# The same build as the runtime's build script makes, without the host around it.
component: wasm-target
	cargo build --locked --profile guest --target wasm32-wasip2 -p taskstore-component --lib --target-dir $(TARGET)/guest
	cp $(TARGET)/guest/wasm32-wasip2/guest/taskstore_component.wasm $(WASM)

# The Python and Node packages, usable where they lie.
packages: component host/node/node_modules/.installed
	cp $(WASM) host/python/src/taskstore/
	cd host/node && npx jco transpile $(WASM) --out-dir generated --instantiation sync --no-namespaced-exports --minify --quiet
	cd host/node && npx tsc

wasm-target:
	@test -d "$$(rustc --print target-libdir --target wasm32-wasip2)" || rustup target add wasm32-wasip2

$(TOOLS)/wasmtime-%/bin/wasmtime:
	CARGO_PROFILE_RELEASE_OPT_LEVEL=1 cargo install wasmtime-cli --version $* --locked --root $(TOOLS)/wasmtime-$* \
		--no-default-features --features run,cranelift,component-model,cache

%/node_modules/.installed: %/package-lock.json
	@$(call need,npm --version,nodejs npm)
	cd $* && npm ci --no-audit --no-fund
	touch $@

tests/clients/.venv/.installed: tests/clients/requirements.txt
	@$(call need,python3 -c 'import ensurepip',python3-venv)
	python3 -m venv tests/clients/.venv
	$(VENV)/pip install --quiet --requirement $<
	touch $@
