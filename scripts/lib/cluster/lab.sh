# shellcheck shell=bash
# A lab's life: its namespaces, its folder, and the sweeper that outlives it.

PROGRAMS=(etcd kube-apiserver kube-controller-manager kube-scheduler kubelet kubectl helm coredns
    nats-server-newest containerd containerd-shim-runc-v2 ctr runc bridge host-local loopback busybox catatonit ip)
SELF=$PWD/scripts/cluster-lab
BIN=$SALVE_LAB_DIR/bin
# Inside the lab its folder is here too, where the nodes' users can reach it.
LAB=/run/lab
BRIDGE=10.200.0.1
# A lab is the first site, and its neighbour the second.
SITE=${SALVE_LAB_SITE:-first}
# shellcheck disable=SC2034 # The other parts of the lab read it.
declare -A CABLE_END=([first]=10.201.0.1 [second]=10.201.0.2)

lab_folder() {
    (cd "$CALLERS_FOLDER" && realpath -m "${SALVE_CLUSTER_LAB:-${TMPDIR:-/tmp}/salve-cluster}")
}

is_inside_lab() {
    [ "$(lab_folder)" -ef "$LAB" ]
}

is_locked() {
    [ -e "$1" ] && ! flock --shared --nonblock "$1" true
}

# start_lab PROGRAM...: this process becomes the lab's parent, so that the kernel ends the lab with it.
start_lab() {
    local tool
    for tool in unshare nsenter setpriv setsid flock pivot_root openssl strip; do
        PATH="$PATH:/usr/sbin:/sbin" command -v "$tool" >/dev/null || fail "install $tool, then run this again"
    done
    [ -z "${SALVE_BINARY:-}" ] || SALVE_BINARY=$(cd "$CALLERS_FOLDER" && realpath -e "$SALVE_BINARY")
    scripts/install-lab "${PROGRAMS[@]}"

    mkdir -m 711 "$SALVE_CLUSTER_LAB" || fail "another lab has that folder: end it, or set SALVE_CLUSTER_LAB"
    export SALVE_CLUSTER_LAB
    # Every lab has its own 65,536 user ids, far above those of people.
    echo $((1000000000 + $$ % 10000 * 65536)) >"$SALVE_CLUSTER_LAB/first-id"
    if [ "$SITE" = first ]; then
        name_cgroups "salve-lab-$(</proc/sys/kernel/random/uuid)" >"$SALVE_CLUSTER_LAB/cgroups"
    else
        # Below the first lab's own, so that its sweeper takes them too.
        sed 's|$|/neighbour|' "$LAB/cgroups" >"$SALVE_CLUSTER_LAB/cgroups"
        cp -al "$SALVE_CLUSTER_LAB/../images" "$SALVE_CLUSTER_LAB"
    fi

    # The lab's first process holds this lock for as long as it lives, and the sweeper waits for it.
    exec 8>"$SALVE_CLUSTER_LAB/alive"
    flock 8
    setsid --fork "$SELF" _sweep "$SALVE_CLUSTER_LAB" 8>&- </dev/null >/dev/null
    # Unlike unshare, this shell ends on SIGTERM.
    setpriv --pdeathsig KILL unshare --net --mount --pid --uts --ipc --fork --kill-child \
        "$BIN/catatonit" -g -- "$SELF" _init "$@" <&0 &
    exec 8>&-
    local status=0
    wait $! || status=$?
    wait_until "the lab to be swept away" test ! -e "$SALVE_CLUSTER_LAB"
    exit "$status"
}

sweep_lab() {
    flock "$1/alive" true
    LAB=$1
    remove_cgroups ""
    rm -rf --one-file-system "$1"
}

# init_lab PROGRAM...
init_lab() {
    local init first=${SALVE_LAB_FIRST_NODE:-1} nodes
    # Without this check, a call by hand would mount and route on the host.
    [ "$PPID" = 1 ] && [ "$(readlink /proc/self/ns/pid)" != "$(readlink /proc/1/ns/pid)" ] ||
        fail "_init runs only in new namespaces"
    exec 8>&-
    read -r _ _ _ init _ </proc/self/stat
    mount -t proc proc /proc
    mount -t tmpfs -o mode=755 tmpfs /run
    mkdir "$LAB"
    mount --bind "$SALVE_CLUSTER_LAB" "$LAB"
    use_lab
    mkdir -m 700 "$LAB/logs" "$LAB/home"
    trap show_logs EXIT

    make_cgroups ""
    join_cgroups control-plane
    make_network
    start_control_plane
    prepare_nodes
    [ "$SITE" != first ] || make_first_images
    wait_for_control_plane
    mapfile -t nodes < <(seq -f node-%g "$first" $((first + 3)))
    for node in "${nodes[@]}"; do power "$node" on; done
    wait_until "four Ready nodes" kubectl wait --timeout=0 --for=condition=Ready node "${nodes[@]}"
    wait_until "the default account" kubectl get serviceaccount default
    echo "$init" >"$LAB/pid"

    trap - EXIT
    "$@"
}

show_logs() {
    tail -n 8 "$LAB"/logs/* >&2
}

# Keeps kubectl and helm away from the caller's own clusters and caches.
use_lab() {
    export KUBECONFIG=$SALVE_CLUSTER_LAB/home/kubeconfig KUBECACHEDIR=$LAB/home/cache
    export HELM_CACHE_HOME=$LAB/home/helm HELM_CONFIG_HOME=$LAB/home/helm HELM_DATA_HOME=$LAB/home/helm
    export NO_PROXY='*' no_proxy='*' PATH="$BIN:$PATH:/usr/sbin:/sbin"
}

# There is no route out.
make_network() {
    ip link set lo up
    # With the API server on its Service's address, pods need no kube-proxy.
    ip address add 10.96.0.1/32 dev lo
    ip link add lab address 02:00:0a:c8:00:01 type bridge
    ip address add "$BRIDGE/24" dev lab
    ip link set lab up
    echo 1 >/proc/sys/net/ipv4/ip_forward
    # The mount is the lab's own, so the host keeps its resolver. A link into /run leads nowhere in here.
    echo "nameserver $BRIDGE" >"$LAB/resolv.conf"
    [ -e /etc/resolv.conf ] || install -D /dev/null "$(realpath -m /etc/resolv.conf | grep ^/run/)"
    mount --bind "$LAB/resolv.conf" /etc/resolv.conf
}

lab_pid() {
    local folder
    folder=$(lab_folder)
    is_locked "$folder/alive" || fail "no lab runs in $folder: start one with scripts/cluster-lab up"
    [ -s "$folder/pid" ] || fail "the lab in $folder is still starting"
    cat "$folder/pid"
}

enter_lab() {
    local pid
    pid=$(lab_pid)
    exec nsenter --target "$pid" --net --mount --pid --uts --ipc \
        env --chdir="$CALLERS_FOLDER" SALVE_CLUSTER_LAB="$(lab_folder)" "$SELF" "$@"
}

end_lab() {
    local pid
    ! is_inside_lab || fail "leave the lab's shell first"
    pid=$(lab_pid)
    kill -TERM "$pid"
    wait_until "the lab to be swept away" test ! -e "$(lab_folder)"
}

greet_and_wait() {
    cat <<END
Four nodes are Ready. In a second terminal:

  export SALVE_CLUSTER_LAB=$SALVE_CLUSTER_LAB
  scripts/cluster-lab enter      # a shell in which kubectl and helm reach this cluster, and no other
  kubectl get nodes
  helm install salve deploy/chart -n salve --create-namespace --set image.repository=lab.test/salve,image.tag=dev
  scripts/cluster-lab power node-2 off

scripts/cluster-lab help lists the other faults. Ctrl-C ends the lab, and leaves nothing behind.
END
    trap 'exit 0' TERM
    sleep infinity &
    wait
}
