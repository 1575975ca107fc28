# Each target installs what it needs. Everything builds in release mode, so wasmtime is compiled only once.

WASMTIME_VERSION := 48.0.8
# Outside the checkout, because it takes minutes to build.
TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/taskstore
export WASMTIME ?= $(TOOLS)/wasmtime-$(WASMTIME_VERSION)/bin/wasmtime
RELEASE := $(abspath $(or $(CARGO_TARGET_DIR),target))/release
CLIENTS := tests/clients/node_modules/.installed tests/clients/.venv/.installed

.PHONY: build demo test lint bench wasm-target

# $(call need,COMMAND,PACKAGES): installs Debian's PACKAGES unless COMMAND works.
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
need = $(1) >/dev/null 2>&1 || { $(SUDO) apt-get update && $(SUDO) apt-get install -y $(2); } \
	|| { echo "Install $(2), and try again." >&2; exit 1; }

build: wasm-target
	cargo build --release --locked

demo: build
	PATH="$(RELEASE):$$PATH" sh docs/demo.sh

test: build $(WASMTIME) $(CLIENTS)
	@$(call need,bwrap --version,bubblewrap)
	@$(call need,git --version,git)
	cargo test --release --locked

lint: wasm-target $(CLIENTS)
	@cargo fmt --version >/dev/null 2>&1 && cargo clippy --version >/dev/null 2>&1 || rustup component add rustfmt clippy
	cargo fmt --all --check
	cargo clippy --release --locked --all-targets -- -D warnings
	cargo clippy --release --locked --target wasm32-wasip2 -p taskstore-component -p taskstore-probe -- -D warnings
	cd tests/clients && npx eslint . && .venv/bin/ruff check && .venv/bin/ruff format --check

bench: build $(WASMTIME)
	@$(call need,sqlite3 -version,sqlite3)
	cargo bench --locked --bench compare

wasm-target:
	@test -d "$$(rustc --print target-libdir --target wasm32-wasip2)" || rustup target add wasm32-wasip2

$(TOOLS)/wasmtime-%/bin/wasmtime:
	CARGO_PROFILE_RELEASE_OPT_LEVEL=1 cargo install wasmtime-cli --version $* --locked --root $(TOOLS)/wasmtime-$* \
		--no-default-features --features run,cranelift,component-model,cache

tests/clients/node_modules/.installed: tests/clients/package-lock.json
	@$(call need,npm --version,nodejs npm)
	cd tests/clients && npm ci --no-audit --no-fund
	touch $@

tests/clients/.venv/.installed: tests/clients/requirements.txt
	@$(call need,python3 -c 'import ensurepip',python3-venv)
	python3 -m venv tests/clients/.venv
	tests/clients/.venv/bin/pip install --quiet --requirement $<
	touch $@
