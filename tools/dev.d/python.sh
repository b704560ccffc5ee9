# Python environments that hold the pinned tools of pyproject.toml's dependency groups.

create_environment() {
    local group=$1 folder=$2
    say "Installing the Python packages for $group"
    quietly python3 -m venv "$folder"
    requirements "$group" >"$folder/requirements.txt"
    quietly "$folder/bin/python" -m pip install --requirement "$folder/requirements.txt"
}

requirements() {
    python3 - "$root/pyproject.toml" "$1" <<'END'
import sys, tomllib
with open(sys.argv[1], "rb") as file:
    print(*tomllib.load(file)["dependency-groups"][sys.argv[2]], sep="\n")
END
}

# need_python GROUP: puts that group's tools first on PATH.
need_python() {
    local folder
    folder=$cache/python-$1-$({ python3 --version && requirements "$1"; } | digest)
    make_once "$folder" create_environment "$1"
    PATH=$folder/bin:$PATH
}
