# shellcheck shell=bash
# Bash completion for ingot-cli. Commands, flags and dtypes come from the program's own help.

_ingot_cli() {
    local word=${COMP_WORDS[COMP_CWORD]} choices=
    case ${COMP_WORDS[COMP_CWORD - 1]} in
    --cast) choices=$("$1" dtypes | awk 'NR > 1 { print $1 }') ;;
    --quantize) choices='int8 int4 fp8 nvfp4 mxfp4' ;;
    --fit) choices='minmax search' ;;
    --for) choices='transformers comfyui onnxruntime' ;;
    *)
        if ((COMP_CWORD == 1)); then
            choices=$("$1" --help | awk '/^  [a-z]+ / { print $1 }')
        elif [[ $word == -* ]]; then
            choices="--threads $("$1" "${COMP_WORDS[1]}" --help 2>/dev/null | grep -oP '^  (-.,)?\K--[a-z-]+')"
        fi
        ;;
    esac
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _ingot_cli ingot-cli
