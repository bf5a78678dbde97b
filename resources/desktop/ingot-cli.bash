# shellcheck shell=bash
# Bash completion for ingot-cli. Commands, flags, dtypes and schemes come from the program's own help.

_ingot_cli() {
    local word=${COMP_WORDS[COMP_CWORD]} choices=
    case ${COMP_WORDS[COMP_CWORD - 1]} in
    --cast) choices=$("$1" dtypes | awk 'NR > 1 { print $1 }') ;;
    --quantize) choices=$("$1" convert --help | grep -oP '^ {30}\K[a-z]+\d\w*(?= )') ;;
    --fit) choices='minmax search tuned' ;;
    --for) choices='transformers llama.cpp comfyui comfyui-gguf onnxruntime' ;;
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
