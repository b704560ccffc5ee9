# Python environments that hold the pinned tools of pyproject.toml's dependency groups.

requirements() {
    "$python" - "$root/pyproject.toml" "$1" <<'END'
import sys, tomllib
with open(sys.argv[1], "rb") as file:
    groups = tomllib.load(file)["dependency-groups"]
def show(group):
    for entry in groups[group]:
        print(entry) if isinstance(entry, str) else show(entry["include-group"])
show(sys.argv[2])
END
}

create_environment() {
    local group=$1 folder=$2 pip=(-m pip) wheel
    say "Installing the Python packages for $group"
    if "$python" -c 'import ensurepip' 2>/dev/null; then
        quietly "$python" -m venv "$folder"
    else
        # Debian ships ensurepip apart, and it does not work unpacked. pip runs from its wheel.
        need_packages python3-pip-whl ca-certificates
        for wheel in {,"$sysroot"}/usr/share/python-wheels/pip-*.whl; do
            if [[ -e $wheel ]]; then pip=("$wheel/pip"); fi
        done
        quietly "$python" -m venv --without-pip "$folder"
    fi
    requirements "$group" >"$folder/requirements.txt"
    quietly "$folder/bin/python" "${pip[@]}" install --requirement "$folder/requirements.txt"
}

# Sets `python` to the first interpreter of version 3.11 or later.
find_python() {
    for python in python3 /usr/bin/python3 "$sysroot/usr/bin/python3"; do
        "$python" -c 'import tomllib, venv' 2>/dev/null && return
    done
    return 1
}

need_interpreter() {
    find_python && return
    need_packages python3
    find_python || die "This needs Python 3.11 or later."
}

# need_python GROUP: puts that group's tools first on PATH.
need_python() {
    local folder
    need_interpreter
    folder=$cache/python-$1-$({ "$python" --version && requirements "$1"; } | digest)
    make_once "$folder" create_environment "$1"
    PATH=$folder/bin:$PATH
}
