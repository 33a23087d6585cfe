#!/bin/sh
# What the server asks of a host over SSH: host.sh VERB NAME PARENT. It exits with 45 if it has
# followed a command that has not ended.
verb=$1 name=$2 folder=$3/.$2

# After a reboot the id may be another process's.
is_alive() {
    pid=$(cat pid) || return 0
    grep -qs "$name" "/proc/$pid/cmdline" || ps -ww -p "$pid" -o args= | grep -q "$name"
} 2>/dev/null

if [ "$verb" = create ]; then
    (umask 077 && mkdir -p "$folder") || exit
    # shellcheck disable=SC3067 # Every shell has -O.
    [ -O "$folder" ] || { echo "$folder is another user's" >&2 && exit 1; }
fi

# What a login script has printed ends here.
printf '\036sexton\n'
printf '\036sexton\n' >&2

case $verb in
check)
    command -v tar >/dev/null || { echo 'it has no tar' >&2 && exit 1; }
    ;;
create | launch)
    # The package follows an empty line, once the server knows that the command is still wanted.
    read -r _ && cd "$folder" || exit
    [ ! -e begun ] || exit 0
    tar -xf - && [ -e ready ] && : >>out && : >>err || exit
    mkdir begun 2>/dev/null || exit 0
    # With these, a step's bash would read ~/.bashrc again: into its output, and over its `env`.
    unset SSH_CLIENT SSH2_CLIENT
    sh keeper.sh "$name" "$PWD" host </dev/null >>out 2>>err &
    echo $! >pid
    ;;
follow)
    cd "$folder" 2>/dev/null || exit 0
    [ -e begun ] || exit 45
    if ! is_alive; then
        cat out && cat err >&2
        exit
    fi
    exec 3<&0
    trap 'exit 45' TERM
    tail -c +1 -f out 2>/dev/null &
    tail -c +1 -f err >&2 2>/dev/null &
    # It ends with the connection, or soon after the keeper.
    { read -r _; kill 0; } <&3 &
    { while sleep 2 && is_alive; do :; done; kill 0; } &
    wait
    exit 45
    ;;
stop)
    cd "$folder" 2>/dev/null && [ -s pid ] && is_alive || exit 0
    kill -s USR1 "$pid" || :
    ;;
fetch)
    cd "$folder" && tar -cf - result
    ;;
remove)
    cd "$folder" 2>/dev/null || exit 0
    # No launch can follow this.
    mkdir -p begun
    if [ -s pid ] && is_alive; then
        kill -s KILL -- "-$(ps -p "$pid" -o pgid= | tr -d ' ')" || { kill -s USR2 "$pid" && sleep 2; }
    fi 2>/dev/null
    # shellcheck disable=SC2013 # These paths have no blanks.
    for file in $(grep -lsF "SEXTON_OUTPUT=$PWD/" /proc/[0-9]*/environ); do
        file=${file%/environ}
        kill -s KILL "${file#/proc/}" 2>/dev/null
    done
    folder=$PWD
    cd / && { rm -rf "$folder" 2>/dev/null || { chmod -R u+rwx "$folder" && rm -rf "$folder"; }; }
    ;;
esac
