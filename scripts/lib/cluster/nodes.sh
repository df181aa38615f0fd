# shellcheck shell=bash
# Nodes, as seen from outside: their power, their disks and their cables.
#
# All nodes share a user namespace, in which root is an ordinary user of the host. So the kernel itself keeps a
# kubelet or a privileged pod from the host's sysctls, clock, devices and /proc/sysrq-trigger.

NODE_PATH=/usr/local/bin:/usr/bin:/bin

first_id() {
    cat "$LAB/first-id"
}

prepare_nodes() {
    local system=$LAB/system holder
    install -d -m 755 "$LAB/nodes" "$LAB/images" "$LAB/volumes" "$system/usr/local/bin"
    copy_busybox "$system"
    copy_programs "$system" usr/bin "$BIN"/{kubelet,containerd,containerd-shim-runc-v2,ctr,runc,catatonit} \
        "$(command -v mount)" "$(command -v umount)"
    copy_programs "$system" opt/cni/bin "$BIN"/{bridge,host-local,loopback}
    cp -r scripts/lib/cluster/node/. "$system"
    install -m 755 scripts/lib/cluster/boot "$LAB/boot"
    chmod -R a+rX "$system"
    chown -hR "$(first_id):$(first_id)" "$system"

    unshare --user sleep infinity &
    holder=$!
    wait_until "a user namespace" test ! "/proc/$holder/ns/user" -ef /proc/self/ns/user
    echo "0 $(first_id) 65536" | tee "/proc/$holder/uid_map" >"/proc/$holder/gid_map"
    ln -s "/proc/$holder/ns/user" "$LAB/users"
}

check_node_name() {
    if ! [[ $1 =~ ^node-([1-9][0-9]?)$ ]] || [ "${BASH_REMATCH[1]}" -gt "$NODES_MAX" ]; then
        fail "nodes are named node-1 to node-$NODES_MAX, not $1"
    fi
}

is_on() {
    is_locked "$LAB/nodes/$1/powered"
}

# power NODE [on|off]
power() {
    local folder=$LAB/nodes/$1
    check_node_name "$1"
    case "${2:-}" in
    "") if is_on "$1"; then echo On; else echo Off; fi ;;
    on)
        mkdir -p "$folder"
        (
            flock 7
            ! is_on "$1" || exit 0
            rm -f "$folder/switched-off"
            # The supervisor inherits this lock, and holds it for as long as the node has power.
            exec 6>"$folder/powered"
            flock 6
            setsid --fork env --default-signal "$SELF" _supervise "$1" 7>&- </dev/null >>"$LAB/logs/$1" 2>&1
        ) 7>"$folder/switch"
        ;;
    off)
        [ -d "$folder" ] || return 0
        (
            flock 7
            touch "$folder/switched-off"
            wait_until "$1 to be off" cut_power "$1"
        ) 7>"$folder/switch"
        ;;
    *) fail "power is on or off, not $2" ;;
    esac
}

# The end of a PID namespace's first process ends all the others.
cut_power() {
    local pid
    if read -r pid <"$LAB/nodes/$1/disk/pid"; then kill -KILL "$pid"; fi
    ! is_on "$1"
}

destroy_node() {
    power "$1" off
    rm -rf "$LAB/nodes/$1/disk"
}

# Boots the node, and again whenever it asks for that.
supervise_node() {
    local folder=$LAB/nodes/$1 number=${1#node-} owner status machine
    owner=$(first_id):$(first_id)
    mkdir -p "$folder/disk"
    chmod 755 "$folder"
    kubeconfig "system:node:$1" >"$folder/disk/kubeconfig"
    chown "$owner" "$folder/disk" "$folder/disk/kubeconfig"
    ip route replace "10.244.$number.0/24" via "10.200.0.$((100 + number))"

    until [ -e "$folder/switched-off" ]; do
        (
            join_cgroups "$1" "$owner"
            exec env -i --default-signal PATH=/usr/sbin:/usr/bin:/sbin:/bin nsenter --user="$LAB/users" \
                unshare --net --mount --pid --uts --ipc --cgroup --fork --kill-child \
                "$LAB/boot" "$1" "$(cut -d' ' -f1 "$LAB/cgroups")"
        ) 6>&- &
        machine=$!
        while [ ! -s "$folder/disk/pid" ] && [ -e "/proc/$machine" ]; do sleep 0.05; done
        move_to_cgroups control-plane "$machine" || true
        plug_in "$1" || echo "$1 went off before it had a network"
        status=0
        wait "$machine" || status=$?
        rm -f "$folder/disk/pid"
        ip link delete "$1" 2>/dev/null || true
        remove_cgroups "$1"
        # In a PID namespace, reboot(2) ends the first process with SIGHUP for a restart, and SIGINT for a halt.
        [ "$status" = $((128 + 1)) ] || break
    done
}

# The hardware address stays the same from boot to boot, so that no neighbour's cache goes wrong.
plug_in() {
    ip link add "$1" up master lab type veth \
        peer name eth0 address "$(printf 02:00:0a:c8:01:%02x "${1#node-}")" netns "$(<"$LAB/nodes/$1/disk/pid")"
}

# on_node NODE PROGRAM...
on_node() {
    local pid
    check_node_name "$1"
    is_on "$1" || fail "$1 is off"
    wait_until "$1 to boot" has_booted "$1"
    pid=$(<"$LAB/nodes/$1/disk/pid")
    env -i "$(command -v nsenter)" --target "$pid" --user --net --mount --pid --uts --ipc --cgroup \
        /bin/env PATH="$NODE_PATH" "${@:2}"
}

has_booted() {
    [ -e "/proc/$(<"$LAB/nodes/$1/disk/pid")/root/run/booted" ]
}

reboot_node() {
    on_node "$1" systemctl reboot
}

switch_kubelet() {
    [[ $2 =~ ^(stop|start)$ ]] || fail "a kubelet can stop or start, not $2"
    on_node "$1" systemctl "$2" kubelet
}
