// Each script passes the words up to the cursor to `keelson __complete`. The answer is a line that says `files` or
// `words`, then one candidate a line with a tab before its description. It is only ever read as data.

// COMP_WORDS is cut at = and :, which flags and context names hold. bash replaces only the last piece, which is $2.
const BASH = `_keelson() {
  local line=\${COMP_LINE:0:COMP_POINT} kind value rest
  local -a words
  IFS=$' \\t' read -ra words <<<"$line"
  [[ $line == *[[:blank:]] ]] && words+=('')
  local word=\${words[\${#words[@]}-1]}
  local kept=\${word%"$2"}
  COMPREPLY=()
  {
    IFS= read -r kind
    while IFS=$'\\t' read -r value rest; do COMPREPLY+=("\${value#"$kept"}"); done
  } < <(command keelson __complete -- "\${words[@]:1}" </dev/null 2>/dev/null)
  [[ $kind == files ]] && compopt -o default 2>/dev/null
  return 0
}
complete -F _keelson keelson
`;

const ZSH = `#compdef keelson
_keelson() {
  local -a lines described
  local line
  lines=("\${(@f)$(command keelson __complete -- "\${(@)words[2,CURRENT-1]}" "$PREFIX" </dev/null 2>/dev/null)}")
  if [[ $lines[1] == files ]]; then
    compset -P '--[^=]#='
    _files
    return
  fi
  for line in "\${(@)lines[2,-1]}"; do described+=("\${\${line//:/\\\\:}/$'\\t'/:}"); done
  _describe keelson described
}
if [[ $funcstack[1] == _keelson ]]; then _keelson "$@"; else compdef _keelson keelson; fi
`;

const FISH = `function __keelson_complete
    set -l words (commandline -opc)
    set -e words[1]
    set -l current (commandline -ct)
    set -l lines (command keelson __complete -- $words "$current" </dev/null 2>/dev/null)
    if test "$lines[1]" = files
        set -l flag (string match -r -- '^--[^=]+=' "$current")
        for file in (__fish_complete_path (string replace -r -- '^--[^=]+=' '' "$current"))
            printf '%s%s\\n' "$flag" $file
        end
    else if set -q lines[2]
        printf '%s\\n' $lines[2..-1]
    end
end
complete -c keelson -f -a '(__keelson_complete)'
`;

export const SCRIPTS = { bash: BASH, zsh: ZSH, fish: FISH } as const;
