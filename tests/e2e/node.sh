# shellcheck shell=bash
# A one-node cluster with a real kubelet. Sourced by `run`, inside namespaces of its own.

NODE=e2e
# The kubelet refuses a loopback address. This one is reserved for documentation.
NODE_IP=192.0.2.1
API_PORT=6443
REGISTRY=127.0.0.1:5000
CONTAINERD=/run/containerd/containerd.sock

# Makes the root, cgroups and kernel settings read-only, so that the machine stays as it was.
isolate() {
    local mounted setting
    busybox ip link set lo up
    busybox ip address add "$NODE_IP/32" dev lo
    busybox hostname "$NODE"
    mount --bind "$LOGS" "$LOGS"
    { echo /; findmnt --submounts --list --noheadings --output TARGET /sys; } | while read -r mounted; do
        # With `bind`, only this namespace's view changes.
        mount -o remount,bind,ro "$mounted"
    done
    exec {checkout}<"$ROOT"
    for mounted in /run /var/log /var/lib; do mount -t tmpfs -o mode=755 tmpfs "$mounted"; done
    if [ ! -d "$ROOT" ]; then
        # The checkout lies under one of those.
        mkdir -p "$ROOT"
        mount --no-canonicalize --rbind "/proc/self/fd/$checkout" "$ROOT"
    fi
    exec {checkout}<&-
    mkdir -p "$WORK/tmp" "$LOGS/pods" /var/log/pods
    mount --bind "$LOGS/pods" /var/log/pods
    mount --bind /proc/sys /proc/sys
    mount -o remount,bind,ro /proc/sys
    # The kubelet sets these unless they have its values already.
    for setting in vm/overcommit_memory=1 kernel/panic=10 kernel/panic_on_oops=1; do
        echo "${setting#*=}" >"$WORK/$(basename "$setting")"
        mount --bind "$WORK/$(basename "$setting")" "/proc/sys/${setting%=*}"
    done
    mount --make-rshared /
    export HOME=$WORK TMPDIR=$WORK/tmp KUBECONFIG=$WORK/kubeconfig
    cd "$WORK" || exit
}

# Whatever is started ends with the PID namespace.
start() {
    "$@" >"$LOGS/$1.log" 2>&1 &
}

start_control_plane() {
    local token
    token=$(busybox head -c 16 /dev/urandom | busybox xxd -p)
    echo "$token,admin,admin,system:masters" >tokens.csv
    openssl genrsa -out accounts.key 2048
    cat >audit.yaml <<EOF
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules: [{level: Metadata, verbs: [create, update, patch, delete, deletecollection]}]
EOF
    start etcd --data-dir etcd --unsafe-no-fsync
    # There is no kube-proxy, so the API server itself routes a Service's calls to its ready endpoints.
    start kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir "$WORK/certs" --secure-port "$API_PORT" \
        --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --endpoint-reconciler-type none \
        --service-account-key-file accounts.key --service-account-signing-key-file accounts.key \
        --service-account-issuer https://kubernetes.default.svc --service-cluster-ip-range 10.96.0.0/16 \
        --token-auth-file tokens.csv --authorization-mode RBAC --enable-aggregator-routing \
        --audit-policy-file audit.yaml --audit-log-path "$LOGS/audit.log" \
        --enable-admission-plugins OwnerReferencesPermissionEnforcement
    cat >"$KUBECONFIG" <<EOF
apiVersion: v1
kind: Config
current-context: e2e
contexts: [{name: e2e, context: {cluster: e2e, user: admin}}]
clusters: [{name: e2e, cluster: {server: "https://127.0.0.1:$API_PORT", certificate-authority: certs/apiserver.crt}}]
users: [{name: admin, user: {token: "$token"}}]
EOF
    chmod 600 "$KUBECONFIG"
    eventually "the API server is ready" kubectl get --raw /readyz
    start kube-controller-manager --kubeconfig "$KUBECONFIG" --secure-port 0 --leader-elect=false \
        --root-ca-file certs/apiserver.crt \
        --controllers deployment,replicaset,endpoint,endpointslice,garbagecollector,serviceaccount,root-ca-cert-publisher
}

start_registry() {
    cat >registry.yaml <<EOF
version: 0.1
storage: {inmemory: {}}
http: {addr: "$REGISTRY"}
EOF
    start docker-registry serve registry.yaml
    eventually "the registry answers" busybox wget -q -O - "http://$REGISTRY/v2/"
}

start_node() {
    # The machine's cgroups are read-only here, which runc accepts only when it is told that it is rootless.
    printf '#!/bin/sh\nexec %q --rootless=true "$@"\n' "$(command -v runc)" >runc
    chmod +x runc
    cat >containerd.toml <<EOF
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs",
  "io.containerd.snapshotter.v1.overlayfs"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:1"
restrict_oom_score_adj = true
disable_hugetlb_controller = true
disable_apparmor = true
disable_cgroup = true
cni.conf_dir = "$WORK/cni"
containerd.snapshotter = "native"
containerd.runtimes.runc = { runtime_type = "io.containerd.runc.v2", options = { BinaryName = "$WORK/runc" } }
EOF
    cat >kubelet.yaml <<EOF
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://$CONTAINERD
volumePluginDir: $WORK/volume-plugins
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
makeIPTablesUtilChains: false
localStorageCapacityIsolation: false
oomScoreAdj: 0
resolvConf: ""
evictionHard: {memory.available: "0%"}
featureGates: {KubeletInUserNamespace: true}
EOF
    start containerd --config containerd.toml
    eventually "containerd answers" ctr version
    # No image can be pulled, not even the one that holds a Pod's namespaces open.
    printf '#include <unistd.h>\nint main(void) { for (;;) pause(); }\n' | cc -x c -o pause -
    python3 "$ROOT/deploy/assemble_image.py" --name localhost/pause:1 --entrypoint /pause pause pause.tar >/dev/null
    import_image pause.tar
    import_image "$1"
    start kubelet --config kubelet.yaml --kubeconfig "$KUBECONFIG" --hostname-override "$NODE" --node-ip "$NODE_IP"
    eventually "the node has registered" kubectl get node "$NODE"
}

import_image() {
    ctr --namespace k8s.io images import --snapshotter native "$1" >/dev/null
}

# Does the scheduler's job, which would wait for a network plugin.
bind_to_node() {
    kubectl create --namespace "$1" -f - >/dev/null <<EOF
{"apiVersion": "v1", "kind": "Binding", "metadata": {"name": "$2"}, "target": {"kind": "Node", "name": "$NODE"}}
EOF
}
