#!/bin/sh
# Agents, each a process of its own, build a search feature. One is killed halfway through a task, and another
# carries on from its checkpoint. Needs `taskstore` on the PATH; `make demo` sees to that.
set -eu

say() { printf '\n== %s\n' "$*"; }

# The first string called $1 in the JSON on standard input. Enough for the plain text of this demo.
field() { grep -o "\"$1\":\"[^\"]*\"" | head -n 1 | cut -d '"' -f 4; }

# Works until every task is completed. With a second argument, it hangs after the first step of that task.
agent() {
    export TASKSTORE_AGENT="$1" TASKSTORE_TOKEN="$1-$$" TASKSTORE_ROLE=worker
    until taskstore --json list | grep -q '"total":0'; do
        claim=$(taskstore --json claim ${2:+"$2"} --lease 30 --wait 1) || continue
        id=$(printf %s "$claim" | field id)
        checkpoint=$(printf %s "$claim" | field checkpoint)
        if [ -n "$checkpoint" ]; then
            echo "$1 takes over $id from $(printf %s "$claim" | field previousOwner), at: $checkpoint"
        else
            echo "$1 claims $id"
            echo "step 1 by $1" >"$id.txt"
            taskstore checkpoint "$id" "step 1 of 2 is in $id.txt" --artifact "$id.txt" >/dev/null
            if [ "$id" = "${2:-}" ]; then
                touch hanging
                exec sleep 600
            fi
        fi
        echo "step 2 by $1" >>"$id.txt"
        taskstore complete "$id" --result "see $id.txt" | sed "s/^/  $1: /"
    done
}

scratch=$(mktemp -d)
agents=
trap 'kill $agents 2>/dev/null || true; rm -rf "$scratch"' EXIT
trap 'exit 130' INT TERM
cd "$scratch"
export TASKSTORE_DIR="$scratch/.tasks"

say "The plan"
taskstore --agent planner plan - <<'PLAN'
- {id: analyze, subject: Agree on the search interface}
- {id: prepare-data, subject: Prepare test data}
- {id: build-api, subject: Build the search API, blockedBy: [analyze]}
- {id: build-ui, subject: Build the search page, blockedBy: [analyze]}
- {id: integration-test, subject: Test it end to end, blockedBy: [prepare-data, build-api, build-ui]}
PLAN
taskstore list

say "The analyst settles the interface, and the backend agent starts on the API"
token=$(taskstore --agent analyst --json claim analyze | field token)
taskstore --agent analyst --token "$token" complete analyze --result 'GET /search?q='
agent backend build-api &
agents=$!
until [ -e hanging ]; do
    kill -0 "$agents"
    sleep 0.1
done

say "The backend agent is killed after its checkpoint"
kill -9 "$agents"
wait "$agents" 2>/dev/null || true
taskstore show build-api

say "Two more agents do the rest. The dead agent's lease ends in 30 seconds"
agent frontend &
agents=$!
agent tester &
agents="$agents $!"
for process in $agents; do wait "$process"; done
agents=

say "What happened to build-api"
cat build-api.txt
taskstore log build-api | cut -c 1-110
say "Done"
taskstore status
