# Takes a tar stream from stdin into a folder, for bash 3.2 and later. See sending.py for our half.
#
# The stream holds files/, and then an entry named whole: tar takes a stream that was cut between two entries for a
# whole one. Nothing leaves the private part folder before that entry has come.

# FOLDER. Makes a part folder there, names it in $part, and has it removed at the end.
new_part() {
    part=$(mktemp -d "$1/.hpctui-part-XXXXXXXX") || exit
    parts+=("$part")
}

# FOLDER PATH... Moves the paths into the folder, with few processes.
move_into() {
    local folder=$1
    shift
    (($# == 0)) || printf '%s\0' "$@" | xargs -0 sh -c 'exec mv -f -- "$@" "$0/"' "$folder" || exit
}

# FROM TO. Renames all that is in one folder into another, and merges the folders that both have.
merge() {
    local each there part moved=()
    for each in "$1"/*; do
        there=$2/${each##*/}
        if [[ -L $each || ! -d $each || ! -d $there ]]; then
            moved+=("$each")
        elif [[ -L $there ]]; then
            # It may lead to another file system, where mv would write under the real names.
            new_part "$there"
            mv -- "$each" "$part/files" || exit
            merge "$part/files" "$there"
        else
            merge "$each" "$there"
        fi
    done
    move_into "$2" "${moved[@]}"
}

# FOLDER
unpack() {
    parts=()
    trap 'rm -rf -- "${parts[@]}"' EXIT
    trap 'exit 1' HUP INT TERM PIPE
    shopt -s nullglob dotglob
    mkdir -p -- "$1" && builtin cd -- "$1" >/dev/null || exit
    # The parts of uploads that were killed. No upload takes a day between making its part and ending.
    for part in ./.hpctui-part-????????; do find "$part" -prune -mmin +1440 -exec rm -rf {} + 2>/dev/null; done
    new_part .
    TAR_OPTIONS=--blocking-factor=128 tar -xpof - -C "$part" || exit
    [[ -e $part/whole ]] || { echo 'the stream broke off' >&2; exit 1; }
    merge "$part/files" .
}
