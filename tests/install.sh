#!/bin/sh
# Installs taskstore in each way that the README gives, and then does the main job in an empty folder outside the
# checkout. `make test-install` runs this after `make dist`.
set -eu
repository=$(cd "$(dirname "$0")/.." && pwd)
dist=$repository/dist
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
passed=0

# Starts a check in a folder of its own.
begin() {
    echo "== $1"
    cd "$(mktemp -d "$scratch/check.XXXXXX")"
}

end() {
    grep -q '"status": "completed"' .tasks/schema.json
    passed=$((passed + 1))
}

with_binary() {
    "$1" create "Design the schema" --id schema
    "$1" --token t claim >/dev/null
    "$1" --token t complete schema
}

# The first example in language $1 from the manual.
example() {
    awk -v fence="\`\`\`$1" '$0 == fence { inside = 1; next } inside && /^```/ { exit } inside' \
        "$repository/docs/embedding.md"
}

with_pip() {
    python3 -m venv venv
    venv/bin/pip install --quiet "$1"
    test -e venv/lib/python*/site-packages/taskstore/py.typed
    example python >example.py
    # No Rust at run time.
    PATH=/nonexistent venv/bin/python example.py
}

# A repository with the working tree as it is now, committed or not.
mkdir "$scratch/clone"
(cd "$repository" && git ls-files -z --cached --others --exclude-standard | tar --null -T - -cf -) |
    tar -C "$scratch/clone" -xf -
git -C "$scratch/clone" init --quiet
git -C "$scratch/clone" add --all
git -C "$scratch/clone" -c user.name=test -c user.email=test@example.com commit --quiet --message "Under test"

# Cargo would take what an earlier run built from git for current. Other people's crates stay.
(cd "$repository" && cargo clean --quiet --release --workspace --target-dir "$CARGO_TARGET_DIR")

begin "the binary archive"
tar -xzf "$dist"/taskstore-[0-9]*.tar.gz
with_binary ./taskstore
./taskstore component -o taskstore.wasm && cmp taskstore.wasm "$dist/taskstore.wasm"
tar -tzf "$dist"/taskstore-wit-*.tar.gz | grep -q wit/world.wit
end

begin "pip install of the wheel"
with_pip "$(echo "$dist"/*.whl)"
end

begin "npm install of the tarball"
echo '{"type": "module"}' >package.json
npm install --silent --no-audit --no-fund "$dist"/*.tgz
example js >example.js
node example.js
cp example.js example.ts
"$repository/host/node/node_modules/.bin/tsc" --strict --noEmit --module nodenext --target es2022 example.ts
end

begin "pip install of a git URL"
with_pip "git+file://$scratch/clone#subdirectory=host/python"
end

begin "cargo install --git"
cargo install --quiet --locked --git "file://$scratch/clone" --root .
with_binary bin/taskstore
end

begin "a build from the packaged crates"
mkdir .cargo
echo '[patch.crates-io]' >.cargo/config.toml
for crate in "$dist"/*.crate; do
    tar -xzf "$crate"
    folder=$(basename "$crate" .crate)
    echo "${folder%-*} = { path = \"$PWD/$folder\" }" >>.cargo/config.toml
done
# The settings of the workspace, so that what the last check compiled serves again.
printf '[profile.release]\nstrip = true\nbuild-override.opt-level = 1\n' >>.cargo/config.toml
cp "$repository/Cargo.lock" taskstore-cli-*/
cargo build --quiet --release --manifest-path taskstore-cli-*/Cargo.toml
with_binary "$CARGO_TARGET_DIR/release/taskstore"
end

echo "$passed passed, 0 failed"
