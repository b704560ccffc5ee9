# For a user who cannot install packages: downloads the missing ones with a private apt state,
# unpacks them into the cache, and does what their install scripts would have done.

sysroot=$cache/sysroot
sysroot_libraries=$sysroot/usr/lib/$(uname -m)-linux-gnu
sysroot_includes=("-idirafter$sysroot/usr/include/$(uname -m)-linux-gnu"
    "-idirafter$sysroot/usr/include")

is_unpacked() { grep -qsxF "$1" "$sysroot/packages"; }

private_apt() {
    local state=$cache/apt
    mkdir -p "$state/lists/partial" "$state/archives/partial"
    cat >"$state/apt.conf" <<END
Dir::State::Lists "$state/lists";
Dir::Cache "$state";
Dir::Cache::Archives "$state/archives";
Debug::NoLocking "true";
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
END
    quietly apt-get --config-file "$state/apt.conf" "$@"
}

# Packages link to files as if unpacked at /. Each target is now in the sysroot or in the system.
repair_links() {
    local link target
    while IFS= read -rd '' link; do
        target=$sysroot$(readlink "$link")
        [[ -e $target || -L $target ]] || continue
        # A link that the loop below pointed at the system stands in the place of its own target.
        [[ $(realpath "${link%/*}")/${link##*/} != "$(realpath "${target%/*}")/${target##*/}" ]] ||
            continue
        ln -sfn "$target" "$link"
    done < <(find "$sysroot" -type l -lname '/*' -print0)

    while IFS= read -rd '' link; do
        target=$(realpath --canonicalize-missing "$link")
        target=${target#"$(realpath "$sysroot")"}
        [[ -e $target ]] || continue
        ln -sfn "$target" "$link"
        # CMake's package files name a library by its full version, beside the link.
        if [[ $link == *.so ]]; then
            ln -s "$(realpath "$target")" "$(dirname "$link")" 2>/dev/null || true
        fi
    done < <(find "$sysroot" -xtype l -print0)
}

# libc.so and libm.so are linker scripts that name static libraries by their absolute paths.
repair_linker_scripts() {
    local script
    for script in "$sysroot_libraries"/lib[cm].so; do
        [[ -f $script && ! -L $script ]] || continue
        sed -i -E 's#/usr/lib/[^ ]*/([^/ ]+\.a)#\1#g' "$script"
    done
}

repair_pkg_config_files() {
    find "$sysroot" -type f -name '*.pc' -exec \
        sed -i -E "s#^(\w+)=(/usr(/(include|lib|share).*)?)\$#\1=$sysroot\2#" {} +
}

# TZDIR names one folder, so the unpacked zones need the system's beside them.
merge_time_zones() {
    [[ -d $sysroot/usr/share/zoneinfo && -d /usr/share/zoneinfo ]] || return 0
    tar -cC /usr/share zoneinfo | tar -x --skip-old-files -C "$sysroot/usr/share"
}

# Compilers that search the sysroot after the system, and whose programs find its libraries.
write_compilers() {
    local name compiler
    mkdir -p "$sysroot/compilers"
    for name in cc:gcc c++:g++ clang:clang clang++:clang++; do
        compiler=$(PATH=$sysroot/usr/bin:/usr/bin command -v "${name#*:}") || continue
        {
            echo '#!/bin/bash'
            printf '%q ' exec "$compiler"
            if [[ $name == clang* ]]; then printf '%s ' -Qunused-arguments; fi
            printf '%q ' "${sysroot_includes[@]}" -B "$sysroot_libraries" \
                "-Wl,--disable-new-dtags,-rpath,$sysroot_libraries"
            echo '"$@"'
        } >"$sysroot/compilers/${name%:*}"
        chmod +x "$sysroot/compilers/${name%:*}"
    done
}

# ca-certificates and ca-certificates-java build these files when they are installed.
write_trust_stores() {
    local bundle=/etc/ssl/certs/ca-certificates.crt store=/etc/ssl/certs/java/cacerts
    if [[ ! -e $bundle && -d $sysroot/usr/share/ca-certificates ]]; then
        bundle=$sysroot$bundle
        cat "$sysroot"/usr/share/ca-certificates/*/*.crt >"$bundle"
    fi
    if [[ ! -e $store && -d $sysroot/usr/lib/jvm/default-java ]]; then
        mkdir -p "$(dirname "$sysroot$store")"
        java "$root/tools/dev.d/TrustStore.java" "$bundle" "$sysroot$store"
        repair_links
    fi
}

unpack_packages() {
    say "Not root and no sudo, so unpacking into $sysroot: $*"
    mkdir -p "$sysroot/usr/lib" "$sysroot/usr/bin"
    (
        flock 9
        ln -sfn usr/lib "$sysroot/lib"
        ln -sfn usr/bin "$sysroot/bin"
        private_apt update || true
        private_apt install --download-only --yes --no-install-recommends "$@" ||
            die "Could not download $*. Debian 12 and Ubuntu 24.04 are the oldest releases supported."
        for archive in "$cache"/apt/archives/*.deb; do
            is_unpacked "${archive##*/}" && continue
            dpkg-deb --fsys-tarfile "$archive" | tar -x --keep-directory-symlink -C "$sysroot"
            echo "${archive##*/}" >>"$sysroot/packages"
        done
        merge_time_zones
        repair_links
        repair_linker_scripts
        repair_pkg_config_files
        write_compilers
        use_unpacked_packages
        write_trust_stores
        printf '%s\n' "$@" >>"$sysroot/packages"
    ) 9>"$sysroot.lock"
    use_unpacked_packages
}

# Points this process's environment at whatever has been unpacked.
use_unpacked_packages() {
    [[ -e $sysroot/packages ]] || return 0
    local java=$sysroot/usr/lib/jvm/default-java bundle=$sysroot/etc/ssl/certs/ca-certificates.crt
    PATH=$sysroot/compilers:$sysroot/usr/bin:$sysroot/usr/share/maven/bin:$PATH
    LD_LIBRARY_PATH=$sysroot_libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
    export LD_LIBRARY_PATH CMAKE_PREFIX_PATH=${CMAKE_PREFIX_PATH:+$CMAKE_PREFIX_PATH:}$sysroot/usr
    if [[ -d $java ]]; then export JAVA_HOME=$java PATH=$java/bin:$PATH; fi
    if [[ -e $bundle ]]; then export PIP_CERT=${PIP_CERT:-$bundle}; fi
    if [[ -d $sysroot/usr/share/zoneinfo ]]; then export TZDIR=$sysroot/usr/share/zoneinfo; fi
}
