# shellcheck shell=bash
# What the demos share. They source it.

fail() { printf '\ndemo: FAILED: %s\n' "$*" >&2; exit 1; }

say() { if [[ -t 1 && -z ${NO_COLOR:-} ]]; then printf '\n\033[1m# %s\033[0m\n' "$*"; else printf '\n# %s\n' "$*"; fi; }

# show prints a command as one would type it, and runs it.
show() {
  local word line=
  for word; do
    if [[ $word =~ ^[-[:alnum:]_./=,:]+$ ]]; then line+=" $word"; else line+=" '$word'"; fi
  done
  printf '$%s\n' "$line"
  "$@"
}

# expect WHAT WANTED GOT
expect() {
  [[ $3 == "$2" ]] || fail "$1: expected '$2', got '$3'"
  printf 'ok: %s\n' "$1"
}

# show_apply applies the YAML on its standard input.
show_apply() {
  local yaml
  yaml=$(cat)
  printf '$ kubectl apply -f - <<EOF\n%s\nEOF\n' "$yaml"
  kubectl apply -f - <<<"$yaml"
}
