# shellcheck shell=bash
# Completion for irdordctl. Commands and options come from its own help.

_irdordctl() {
    local program=$1 current=$2 previous=$3 word command="" skip="" choices=()

    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        if [[ $word == --socket || ($skip && $word == =) ]]; then
            skip=yes
        elif [[ $skip ]]; then
            skip=""
        elif [[ $word != -* && $word != help ]]; then
            command=$word
            break
        fi
    done

    case $previous in
    --user) choices=(-u) ;;
    --device) choices=(-W "$(ls /sys/class/infiniband 2>/dev/null)") ;;
    --want | --require)
        choices=(-W 'none atomics send-invalidate srq memory-windows fast-registration') ;;
    --socket) choices=(-f) ;;
    *)
        if [[ $current == -* ]]; then
            choices=(-W "$("$program" ${command:+"$command"} --help 2>/dev/null |
                sed -n 's/^  \(--[a-z-]*\).*/\1/p')")
        elif [[ ! $command ]]; then
            choices=(-W "$("$program" --help 2>/dev/null | sed -n 's/^  \([a-z]\+\).*/\1/p')")
        elif [[ $command == check || $command == plan ]]; then
            choices=(-f)
        fi
        ;;
    esac
    [[ ${choices[0]:-} == -f ]] && compopt -o filenames 2>/dev/null
    mapfile -t COMPREPLY < <(compgen "${choices[@]}" -- "$current")
}

complete -F _irdordctl irdordctl
