#!/usr/bin/env bash
# Files of earlier releases open whole. Each folder here has a release's plan, the tuning file and the
# traces that it wrote on the host backend, and what its own command made of the plan and the traces.
set -uo pipefail
here=$(dirname "${BASH_SOURCE[0]}")
# shellcheck source=test/tool/expect.sh
source "$here/../tool/expect.sh" "$@"
export XCCL_BACKEND=host
brief=(-n 1 -w 0 --place out)

events() { jq -Sc '.traceEvents[] | select(.ph == "X") | [.name, .pid, .ts, .dur, .args.value, .args.peer]' "$1" | sort; }

has_every_event() {
    "$xccl" trace "$1/traces" -o "$scratch/trace.json" && [[ $(events "$1/trace.json") ]] &&
        diff <(events "$1/trace.json") <(events "$scratch/trace.json")
}

operations() { grep -E '^ +[0-9]+ '; }

has_every_operation() {
    [[ $(operations <"$1/plan.txt") ]] &&
        diff <(operations <"$1/plan.txt") <("$xccl" plan show "$1/plan.json" | operations)
}

for folder in "$here"/[0-9]*/; do
    release=$(basename "$folder")
    if command -v jq >/dev/null; then
        check "$release: every event of a trace" has_every_event "$folder"
    else
        skip "$release: a trace" "needs jq"
    fi
    if [[ $("$xccl" plan show "$folder/plan.json" 2>&1) == *jansson* ]]; then
        skip "$release: a plan and a tuning file" "need jansson"
        continue
    fi
    check "$release: every operation of a plan" has_every_operation "$folder"
    check "$release: the plan runs" ends 0 'every result was checked' \
        "$xccl" plan run "$folder/plan.json" --sizes 64K -n 1 -w 0
    # The file's rules for these sizes are the built-in choice, `window`, and then `pipeline`.
    check "$release: a tuning file's rules apply" ends 0 ' window.* pipeline.*OK' \
        env XCCL_TUNING="$folder/tuning.json" "$xccl" perf allreduce -R 2 --sizes 256,1K "${brief[@]}"
done
totals
