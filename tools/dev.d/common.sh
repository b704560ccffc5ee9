# Messages, and things that are made once and kept in the cache folder.

say() { printf '==> %s\n' "$*" >&2; }

die() {
    printf 'tools/dev: %s\n' "$*" >&2
    exit 1
}

wrong_usage() {
    printf 'tools/dev: %s\nSee tools/dev --help.\n' "$*" >&2
    exit 2
}

# Runs a command and shows its output only if it fails.
quietly() {
    local output status=0
    output=$("$@" 2>&1) || status=$?
    if ((status != 0)); then printf '%s\n' "$output" >&2; fi
    return "$status"
}

# A short digest of standard input. It names cache folders, so that a changed pin gets a new one.
digest() { sha256sum | cut -c1-12; }

# make_once FOLDER COMMAND...: runs `COMMAND... FOLDER` on an empty folder, unless an earlier run
# finished. Safe when several tools/dev run at once, and when one is interrupted.
make_once() {
    local folder=$1
    shift
    [[ -e $folder/.complete ]] && return
    mkdir -p "$(dirname "$folder")"
    (
        flock 9
        [[ -e $folder/.complete ]] && exit
        rm -rf "$folder"
        mkdir "$folder"
        "$@" "$folder"
        touch "$folder/.complete"
    ) 9>"$folder.lock"
}
