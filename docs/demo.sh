#!/bin/sh
# A runner works through a search feature, with a process for each task. It is killed, with its worker, halfway
# through one of them, and a second runner carries on from the checkpoint. Needs `taskstore` on the PATH; `make demo`
# sees to that.
set -eu

say() { printf '\n== %s\n' "$*"; }

scratch=$(mktemp -d)
runner=
trap 'kill $runner 2>/dev/null || true; rm -rf "$scratch"' EXIT
trap 'exit 130' INT TERM
cd "$scratch"
export TASKSTORE_DIR="$scratch/.tasks"

# Stands in for `claude -p`. It does each task in two steps, and the first time it hangs between those of build-api.
cat >worker <<'WORKER'
id=$TASKSTORE_TASK
if grep -q '"checkpoint": "step 1'; then
    echo "takes over $id from its checkpoint" >>"$id.txt"
else
    echo "step 1" >"$id.txt"
    taskstore checkpoint "$id" "step 1 of 2 is in $id.txt" --artifact "$id.txt" >/dev/null
    if [ "$id" = build-api ]; then
        sleep 1 && touch hanging && sleep 600
    fi
fi
echo "step 2" >>"$id.txt"
echo "see $id.txt"
WORKER

say "The plan"
taskstore plan - <<'PLAN'
- {id: analyze, subject: Agree on the search interface}
- {id: prepare-data, subject: Prepare test data}
- {id: build-api, subject: Build the search API, blockedBy: [analyze]}
- {id: build-ui, subject: Build the search page, blockedBy: [analyze]}
- {id: integration-test, subject: Test it end to end, blockedBy: [prepare-data, build-api, build-ui]}
PLAN
taskstore list

wall=
if taskstore exec -- true; then
    say "A confined agent tries to mark a task as done by hand"
    taskstore exec -- sh -c 'echo completed >.tasks/analyze.json' 2>&1 || true
else
    say "This machine allows no confinement, so the workers run unconfined"
    wall=--unconfined
fi

say "The first runner starts, two workers at a time"
taskstore run --agent first -j 2 --logs logs $wall -- sh worker 2>first.progress &
runner=$!
until [ -e hanging ]; do
    kill -0 "$runner"
    sleep 0.1
done
kill -9 "$runner"
wait "$runner" 2>/dev/null || true
runner=
cat first.progress

say "It is killed, and its worker with it, after a checkpoint"
taskstore show build-api

say "A second runner waits for the dead one's lease, 30 seconds, and verifies each task that it finishes"
taskstore run --agent second -j 2 --logs logs $wall --verify 'grep "step 2" "$TASKSTORE_TASK.txt"' -- sh worker 2>&1

say "What happened to build-api"
cat build-api.txt
taskstore log build-api | cut -c 1-110
say "Done"
taskstore status
