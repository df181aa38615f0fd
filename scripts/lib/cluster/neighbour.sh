# shellcheck shell=bash
# A second cluster, in a lab inside the first, which ends with it. One cable joins them.

# Its nodes count from 33, so that each cluster has one half of the pods' addresses.
NEIGHBOURS_FIRST_NODE=33

# neighbour [COMMAND...]
neighbour() {
    local folder=$SALVE_CLUSTER_LAB/neighbour pid
    [ $# = 0 ] || exec env SALVE_CLUSTER_LAB="$folder" "$SELF" "$@"
    [ ! -e "$folder" ] || fail "this lab has a neighbour already"
    setsid --fork "$SELF" _neighbour </dev/null >"$LAB/logs/neighbour" 2>&1
    wait_until "the neighbour: see logs/neighbour" test -s "$folder/pid"
    pid=$(<"$folder/pid")
    ip link add neighbour type veth peer name neighbour netns "$pid"
    lay_cable "$$" "${CABLE_END[first]}" "${CABLE_END[second]}" 10.244.32.0/19
    lay_cable "$pid" "${CABLE_END[second]}" "${CABLE_END[first]}" 10.244.0.0/19
}

# lay_cable PID OWN_END FAR_END FAR_PODS
lay_cable() {
    nsenter --target "$1" --net ip -batch - <<END
address add $2/30 dev neighbour
link set neighbour up
route add $4 via $3
END
}

become_neighbour() {
    SITE=second
    export SALVE_LAB_SITE=$SITE SALVE_LAB_FIRST_NODE=$NEIGHBOURS_FIRST_NODE
    SALVE_CLUSTER_LAB=$SALVE_CLUSTER_LAB/neighbour
    unset SALVE_BINARY
    start_lab sleep infinity
}
