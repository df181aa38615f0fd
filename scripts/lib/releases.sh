# shellcheck shell=bash
# Downloads the makers' own Linux releases, for machines with no conda client or no Debian mirror.

go_arch() {
    case "$(uname -m)" in
    x86_64) echo amd64 ;;
    aarch64) echo arm64 ;;
    *) fail "no release is known for $(uname -m)" ;;
    esac
}

# release_binary NAME URL
release_binary() {
    mkdir -p "$SALVE_LAB_DIR/releases"
    curl -fsSL --retry 3 -o "$SALVE_LAB_DIR/releases/$1" "$2" || fail "cannot download $1 from $2"
    chmod +x "$SALVE_LAB_DIR/releases/$1"
    provide "$SALVE_LAB_DIR/releases/$1" "$1"
}

# release_archive NAME PATH URL: PATH is the program's place below the archive's top folder.
release_archive() {
    local folder="$SALVE_LAB_DIR/releases/$1.d"
    mkdir -p "$folder"
    curl -fsSL --retry 3 "$3" | tar -xz -C "$folder" --strip-components=1 || fail "cannot download $1 from $3"
    provide "$folder/$2" "$1"
}

# github_release NAME PATH OWNER/PROJECT VERSION FILE_PREFIX
github_release() {
    release_archive "$1" "$2" "https://github.com/$3/releases/download/v$4/$5linux-$(go_arch).tar.gz"
}

install_release() {
    case "$1" in
    kube-apiserver | kubectl) release_binary "$1" "https://dl.k8s.io/release/v1.34.3/bin/linux/$(go_arch)/$1" ;;
    helm) release_archive helm helm "https://get.helm.sh/helm-v3.19.0-linux-$(go_arch).tar.gz" ;;
    mongod | mongos)
        release_archive "$1" "bin/$1" "https://fastdl.mongodb.org/linux/mongodb-linux-$(uname -m)-ubuntu2204-8.0.4.tgz"
        ;;
    etcd) github_release etcd etcd etcd-io/etcd 3.5.21 etcd-v3.5.21- ;;
    nats-server) github_release "$1" nats-server nats-io/nats-server 2.10.27 nats-server-v2.10.27- ;;
    nats-server-newest) github_release "$1" nats-server nats-io/nats-server 2.15.1 nats-server-v2.15.1- ;;
    nats-server-2.9) github_release "$1" nats-server nats-io/nats-server 2.9.10 nats-server-v2.9.10- ;;
    alertmanager) github_release "$1" "$1" prometheus/alertmanager 0.25.0 alertmanager-0.25.0. ;;
    promtool | prometheus) github_release "$1" "$1" prometheus/prometheus 2.53.3 prometheus-2.53.3. ;;
    *) fail "install $1 with your system's package manager, then run this again" ;;
    esac
}
