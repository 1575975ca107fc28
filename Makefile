# Each target installs what it needs. Everything builds in release mode, so wasmtime is compiled only once.

WASMTIME_VERSION := 48.0.8
# Outside the checkout, because it takes minutes to build.
TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/taskstore
export WASMTIME ?= $(TOOLS)/wasmtime-$(WASMTIME_VERSION)/bin/wasmtime
RELEASE := $(abspath $(or $(CARGO_TARGET_DIR),target))/release

.PHONY: build demo test lint bench wasm-target

build: wasm-target
	cargo build --release --locked

demo: build
	PATH="$(RELEASE):$$PATH" sh docs/demo.sh

test: build $(WASMTIME)
	cargo test --release --locked

lint: wasm-target
	@cargo fmt --version >/dev/null 2>&1 && cargo clippy --version >/dev/null 2>&1 || rustup component add rustfmt clippy
	cargo fmt --all --check
	cargo clippy --release --locked --all-targets -- -D warnings
	cargo clippy --release --locked --target wasm32-wasip2 -p taskstore-component -p taskstore-probe -- -D warnings

bench: build $(WASMTIME)
	cargo bench --locked --bench compare

wasm-target:
	@test -d "$$(rustc --print target-libdir --target wasm32-wasip2)" || rustup target add wasm32-wasip2

$(TOOLS)/wasmtime-%/bin/wasmtime:
	CARGO_PROFILE_RELEASE_OPT_LEVEL=1 cargo install wasmtime-cli --version $* --locked --root $(TOOLS)/wasmtime-$* \
		--no-default-features --features run,cranelift,component-model,cache
