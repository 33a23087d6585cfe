#!/bin/sh
# Keeps one command on a runner: keeper.sh NAME FOLDER PLACE, where PLACE is container, pod or host.
#
# It needs only the shell and tar. With `sleep` it also enforces the time limit, and reports usage
# as it grows. Its names begin with sx_, so that the command inherits the image's variables unchanged.
#
# It tells the server how things stand by marks in the log, which marks.rs reads. The server tells
# it by signals: HUP to look for the package, USR1 to stop the command, and USR2 to kill it.
#
# shellcheck disable=SC2034,SC2154,SC2317 # It shares names with step.sh, and traps call functions.
sx_name=$1 sx_home=$2 sx_place=$3 sx_why='' sx_job='' sx_nap=''

sx_mark() { printf '\036%s:%s\n' "$sx_name" "$*"; }

sx_wake() { [ -z "$sx_nap" ] || kill -s KILL "$sx_nap" 2>/dev/null; }

# Waits for a file. A child that has stopped itself stands in for `sleep`.
sx_await() {
    until [ -e "$1" ]; do
        sh -c 'kill -s STOP $$' &
        sx_nap=$!
        [ -e "$1" ] || wait "$sx_nap"
        sx_wake
        sx_nap=''
    done 2>/dev/null
}

# Signals the command's processes. Outside a container of its own, those that have left the keeper's
# group are known by a variable that they inherit.
sx_signal() {
    if [ $$ = 1 ]; then
        kill -s "$1" -- -1 || kill "-$1" -1
        return
    fi
    [ "$1" = KILL ] || kill -s "$1" 0
    # shellcheck disable=SC2013 # These paths have no blanks.
    for sx_file in $(grep -lsF "SEXTON_OUTPUT=$sx_home/" /proc/[0-9]*/environ); do
        sx_file=${sx_file%/environ}
        if [ "$1" = KILL ] || [ "$(sx_group "$sx_file")" != "$(sx_group /proc/$$)" ]; then
            kill -s "$1" "${sx_file#/proc/}"
        fi
    done
} 2>/dev/null

sx_group() {
    read -r sx_stat <"$1/stat"
    # shellcheck disable=SC2086 # It is the third word after the program's name.
    set -- ${sx_stat##*) }
    echo "$3"
}

sx_after() {
    [ -n "$sx_sleep" ] || return 0
    (trap '' TERM && sleep "$1" && kill -s "$2" $$) >/dev/null 2>&1 &
}

# The first cause to stop the command counts, unless it has ended by itself.
sx_halt() {
    [ -z "$sx_why" ] && [ ! -s "$sx_home/code" ] || return 0
    sx_why=$1
    : >"$sx_home/halted"
    [ -z "$sx_job" ] || sx_terminate
}

sx_terminate() {
    sx_signal TERM
    sx_signal CONT
    sx_after "$sx_grace" USR2
}

# Runs the command with its streams on 3 and 4. Its processes inherit 9, and so the pipe ends with
# the last of them. Those that are left get a moment, as `> >(tee log)` needs, and are then stopped.
sx_run() {
    {
        trap : TERM
        (trap - INT QUIT && sx_step) 9>&1 >&3 2>&4 3>&- 4>&- 5<&-
        echo $?
    } | {
        trap '' TERM
        exec 3>&- 4>&-
        read -r sx_code
        echo "$sx_code" >"$sx_home/code"
        if [ -z "$sx_sleep" ] && [ ! -e "$sx_home/halted" ]; then
            sx_signal TERM
            exit
        fi
        [ -e "$sx_home/halted" ] ||
            { sleep 0.25 || sleep 1; sx_signal TERM; sleep 2; kill -s USR2 $$; } >/dev/null &
        read -r _
    }
} 2>/dev/null

# Passes on the lines of standard input as marks, in pieces that a pipe takes whole.
sx_quote() {
    while sx_end=.; IFS= read -r sx_line || { sx_end=+ && [ -n "$sx_line" ]; }; do
        while [ ${#sx_line} -gt 3000 ]; do
            sx_piece=$(printf '%.3000s' "$sx_line")
            sx_line=${sx_line#"$sx_piece"}
            sx_mark "$1+$sx_piece"
        done
        sx_mark "$1$sx_end$sx_line"
    done >&2
}

sx_refuse() {
    sx_mark "refused $1" >"$sx_home/refused"
    exit 127
}

# Packs the files that one entry of `artifacts` matches.
sx_pack() {
    sx_to=$sx_home/result/$1.tar
    shift
    [ ! -e "$1" ] || { tar -chf "$sx_to" "$@" >/dev/null; } 2>&1 | sx_quote note
}

sx_was_out_of_memory() {
    for sx_file in /sys/fs/cgroup/memory.events /sys/fs/cgroup/memory/memory.oom_control; do
        [ ! -r $sx_file ] || while read -r sx_key sx_count; do
            [ "$sx_key" != oom_kill ] || [ "$sx_count" = 0 ] || return 0
        done <$sx_file
    done
    return 1
}

trap sx_wake HUP
trap 'exit 143' TERM USR1 USR2
if [ "$sx_place" != host ]; then
    # The container has been started again.
    [ ! -e "$sx_home/begun" ] || exit 1
    echo $$ >"$sx_home/pid"
    sx_await "$sx_home/ready"
    : >"$sx_home/begun"
fi
sx_base=$PWD sx_sleep=$(command -v sleep)
[ "$sx_place" != host ] && [ "$PWD" != / ] || sx_base=$sx_home/run
# shellcheck disable=SC1091 # package.rs writes it.
. "$sx_home/step.sh"
# It holds the command's secrets.
: >"$sx_home/step.sh"

trap 'sx_halt stopped' USR1
trap 'sx_halt late' ALRM
trap 'sx_halt terminated' TERM
trap 'sx_halt stopped; [ -z "$sx_job" ] || kill -s KILL "$sx_job" 2>/dev/null' USR2
sx_mark begin
sx_mark begin >&2
[ -z "$sx_limit" ] || sx_after "$sx_limit" ALRM
[ -z "$sx_sleep" ] || (
    trap '' TERM
    while sleep 1; do sx_quote usage; done <"$sx_home/result/usage"
) >/dev/null &
(
    trap : TERM
    # A pod's log does not tell the two streams apart.
    if [ "$sx_place" = pod ]; then
        { trap : TERM && exec 4>&1 >/dev/null && sx_run; } | { trap '' TERM && sx_quote err; }
    else
        sx_run 4>&2
    fi
) 3>&1 </dev/null &
sx_job=$!
[ -z "$sx_why" ] || sx_terminate
while kill -s 0 "$sx_job"; do wait "$sx_job"; done 2>/dev/null

trap '' USR1 USR2 ALRM TERM
sx_signal KILL
sx_code=1 sx_more=''
[ ! -s "$sx_home/code" ] || read -r sx_code <"$sx_home/code"
if [ -s "$sx_home/refused" ]; then
    read -r sx_line <"$sx_home/refused"
    printf '%s\n' "$sx_line" >&2
else
    (sx_collect)
fi
if [ -z "$sx_why" ] && [ "$sx_code" != 0 ] && [ $$ = 1 ] && sx_was_out_of_memory; then
    sx_why=memory
fi
for sx_file in "$sx_home"/result/*; do [ ! -s "$sx_file" ] || sx_more=fetch; done
sx_mark drained
sx_mark end "${sx_why:-$sx_code}" $sx_more >&2
[ "$sx_place" != host ] || kill -s KILL 0
# Files can be fetched only from a pod that runs.
if [ "$sx_place" = pod ] && [ -n "$sx_more" ] && [ "$sx_why" != terminated ]; then
    trap 'exit 143' TERM
    sx_await "$sx_home/never"
fi
[ -z "$sx_why" ] || exit 143
exit "$sx_code"
