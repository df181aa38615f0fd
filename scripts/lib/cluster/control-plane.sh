# shellcheck shell=bash
# etcd, the API server, the controller manager, the scheduler and CoreDNS. They run on no node, and no fault hits them.

NODES_MAX=64
KEYS=$LAB/keys

# daemon PROGRAM ARGUMENT...
daemon() {
    GOGC=200 setsid --fork "$@" </dev/null >"$LAB/logs/$1" 2>&1
}

make_keys() {
    local new_key=(-newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 30) user
    mkdir -m 700 "$KEYS"
    openssl req -x509 "${new_key[@]}" -subj "/CN=Salve lab" -keyout "$KEYS/ca.key" -out "$KEYS/ca.crt"
    openssl req -x509 "${new_key[@]}" -subj /CN=kube-apiserver -CA "$KEYS/ca.crt" -CAkey "$KEYS/ca.key" \
        -addext basicConstraints=CA:FALSE \
        -addext "subjectAltName=IP:127.0.0.1,IP:10.96.0.1,IP:$BRIDGE,IP:${CABLE_END[$SITE]},DNS:kubernetes.default.svc" \
        -keyout "$KEYS/server.key" -out "$KEYS/server.crt"
    openssl ecparam -name prime256v1 -genkey -noout -out "$KEYS/accounts.key"
    for user in {admin,test,coredns},system:masters system:kube-{controller-manager,scheduler},lab \
        $(seq -f system:node:node-%g,system:nodes "$NODES_MAX"); do
        echo "$(</proc/sys/kernel/random/uuid),${user%,*},$user"
    done >"$KEYS/tokens.csv"
}

# kubeconfig USER
kubeconfig() {
    cat <<END
{"apiVersion": "v1", "kind": "Config", "current-context": "lab",
 "clusters": [{"name": "lab", "cluster":
   {"server": "https://$BRIDGE", "certificate-authority-data": "$(base64 -w0 "$KEYS/ca.crt")"}}],
 "users": [{"name": "lab", "user": {"token": "$(awk -F, -v user="$1" '$2 == user { print $1 }' "$KEYS/tokens.csv")"}}],
 "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}]}
END
}

start_control_plane() {
    make_keys 2>"$LAB/logs/openssl"
    kubeconfig admin >"$KUBECONFIG"
    daemon etcd --data-dir "$LAB/etcd" --unsafe-no-fsync \
        --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379
    daemon kube-apiserver --etcd-servers=http://127.0.0.1:2379 --secure-port=443 --advertise-address="$BRIDGE" \
        --tls-cert-file="$KEYS/server.crt" --tls-private-key-file="$KEYS/server.key" \
        --token-auth-file="$KEYS/tokens.csv" --authorization-mode=Node,RBAC \
        --enable-admission-plugins=NodeRestriction --allow-privileged --enable-priority-and-fairness=false \
        --service-account-issuer=https://kubernetes.default.svc --service-account-key-file="$KEYS/accounts.key" \
        --service-account-signing-key-file="$KEYS/accounts.key" --service-cluster-ip-range=10.96.0.0/24 \
        --kubelet-preferred-address-types=InternalIP --enable-aggregator-routing \
        --audit-policy-file=scripts/lib/cluster/audit.yaml --audit-log-path="$LAB/audit.log" --audit-log-maxsize=100000
}

wait_for_control_plane() {
    local user other=first
    [ "$SITE" != first ] || other=second
    wait_until "the API server" kubectl get --raw /readyz
    for user in system:kube-controller-manager system:kube-scheduler coredns; do
        kubeconfig "$user" >"$KEYS/${user#system:}"
    done
    # A silent node is Unknown after 12 s, not 50. The rates let many tests break nodes at once.
    daemon kube-controller-manager --kubeconfig="$KEYS/kube-controller-manager" --leader-elect=false --secure-port=0 \
        --use-service-account-credentials --service-account-private-key-file="$KEYS/accounts.key" \
        --root-ca-file="$KEYS/ca.crt" --flex-volume-plugin-dir="$LAB/home/flex" --kube-api-qps=200 --kube-api-burst=400 \
        --node-monitor-period=1s --node-monitor-grace-period=12s --node-eviction-rate=10 --unhealthy-zone-threshold=1 \
        --pvclaimbinder-sync-period=1s
    # A pod whose claim is bound just as it is found unschedulable can be left waiting, by default for five minutes.
    daemon kube-scheduler --kubeconfig="$KEYS/kube-scheduler" --leader-elect=false --secure-port=0 \
        --pod-max-in-unschedulable-pods-duration=5s
    cat >"$LAB/Corefile" <<END
.:53 {
    kubernetes cluster.local $SITE.local {
        kubeconfig $KEYS/coredns lab
    }
}
$other.local:53 {
    forward . ${CABLE_END[$other]}
}
END
    daemon coredns -conf "$LAB/Corefile"
    make_storage | kubectl create -f - >/dev/null
}

# Network storage: any node can mount any volume, and a volume outlives its node.
make_storage() {
    local number
    echo '{"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "provisioner": "kubernetes.io/no-provisioner",
        "metadata": {"name": "lab", "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}}'
    for number in {1..48}; do
        install -d -o "$(first_id)" -g "$(first_id)" "$LAB/volumes/$number"
        cat <<END
{"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "volume-$number"}, "spec": {
  "storageClassName": "lab", "capacity": {"storage": "100Gi"}, "accessModes": ["ReadWriteOnce"],
  "local": {"path": "/mnt/volumes/$number"}, "nodeAffinity": {"required": {"nodeSelectorTerms": [
    {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "Exists"}]}]}}}}
END
    done
}
