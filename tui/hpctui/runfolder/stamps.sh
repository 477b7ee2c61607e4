# hpctui_stamps PATH...: prints a line for each path that exists, which any change to it alters. That of a folder covers
# all that it holds, unless its path ends in "/.".
hpctui_stamps() {
    local path files=() format='%s:%.9Y:%.9Z %n'
    for path; do
        if [[ -d $path && $path != */. ]]; then
            (CDPATH= cd -- "$path" && set -- $(find -L . -mindepth 1 ! -type d -exec stat -Lc "$format" {} + |
                LC_ALL=C sort | cksum) && echo "$1:$2 $path")
        else
            files+=("$path")
        fi
    done
    ((${#files[@]} == 0)) || printf '%s\0' "${files[@]}" | xargs -0 stat -Lc "$format" -- || true
} 2>/dev/null
