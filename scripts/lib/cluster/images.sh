# shellcheck shell=bash
# Container images, made from programs on this machine. There is no registry: each node imports the archives.

# copy_programs ROOT FOLDER FILE...: with the libraries that they load.
copy_programs() {
    local root=$1 folder=$2 file first arrow target
    shift 2
    mkdir -p "$root/$folder" "$root/usr/lib"
    for file in "$@"; do
        install -m 755 "$file" "$root/$folder/"
        while read -r first arrow target _; do
            if [ "$arrow" = "=>" ]; then
                install -m 755 "$target" "$root/usr/lib/${first##*/}"
            elif [[ $first = /* ]]; then
                install -D -m 755 "$first" "$root$first"
            fi
        done < <(ldd "$(realpath "$file")" 2>/dev/null)
    done
}

copy_busybox() {
    local applet
    copy_programs "$1" bin "$BIN/busybox"
    for applet in $("$BIN/busybox" --list | grep -vx busybox); do echo "$1/bin/$applet"; done |
        xargs -d '\n' -n 1 ln -s busybox
}

# pack_image NAME:TAG ROOT CONFIG
pack_image() {
    local work architecture
    work=$(mktemp -d "$LAB/home/image-XXXXXX")
    architecture=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
    chmod 755 "$2"
    install -d -m 1777 "$2/tmp"
    tar -C "$2" -cf "$work/layer.tar" .
    cat >"$work/config.json" <<END
{"architecture": "$architecture", "os": "linux", "config": $3,
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$(openssl sha256 -r "$work/layer.tar" | cut -d' ' -f1)"]}}
END
    echo "[{\"Config\": \"config.json\", \"RepoTags\": [\"lab.test/$1\"], \"Layers\": [\"layer.tar\"]}]" >"$work/manifest.json"
    tar -C "$work" -cf "$work/image" manifest.json config.json layer.tar
    chmod 644 "$work/image"
    mv "$work/image" "$LAB/images/$1"
    rm -rf "$work" "$2"
}

# make_image NAME:TAG FILE...
make_image() {
    local name=$1 root
    shift
    root=$(mktemp -d "$LAB/home/root-XXXXXX")
    copy_programs "$root" usr/local/bin "$@"
    pack_image "$name" "$root" "{\"Entrypoint\": [\"/usr/local/bin/${1##*/}\"]}"
}

make_first_images() {
    copy_programs "$LAB/home/pause" bin "$BIN/catatonit"
    pack_image pause:1 "$LAB/home/pause" '{"Entrypoint": ["/bin/catatonit", "-P"]}'
    copy_busybox "$LAB/home/busybox"
    pack_image busybox:1 "$LAB/home/busybox" '{"Cmd": ["/bin/sh"]}'
    if [ -n "${SALVE_BINARY:-}" ]; then
        strip -o "$LAB/home/salve" "$SALVE_BINARY"
        make_image salve:dev "$LAB/home/salve"
    fi
}

# add_image NAME:TAG FILE...
add_image() {
    local file node
    [[ $1 =~ ^[a-z0-9][a-z0-9._-]*:[A-Za-z0-9][A-Za-z0-9._-]*$ ]] || fail "an image is named NAME:TAG, not $1"
    for file in "${@:2}"; do [ -f "$file" ] || fail "$file is not a file"; done
    make_image "$@"
    for node in "$LAB"/nodes/*; do
        # A node that is off, or goes off meanwhile, imports it when it boots.
        (on_node "${node##*/}" import-images) >/dev/null 2>&1 || true
    done
}
