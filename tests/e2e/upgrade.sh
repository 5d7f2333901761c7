# shellcheck shell=bash
# Lets the host and plugins of $RELEASE settle, upgrades with Helm, and demands that nothing is written. Sourced by `run`.

OLD=$ROOT/target/releases/$RELEASE
CHART=$ROOT/deploy/helm/windlass
NAMESPACE=windlass-system
PLUGINS=(kea-api model-route passthrough-model stack)
# Each has one parent of each plugin.
TEAMS=(team-a team-b team-c)
OLD_METRICS=8080
NEW_METRICS=8090

# pod_of TAG: the first Pod of the host with that image
pod_of() {
    kubectl get pods --namespace "$NAMESPACE" --output json |
        jq -er --arg image "localhost/windlass:$1" 'first(.items[] | select(.spec.containers[0].image == $image)).metadata.name'
}

# metric PORT NAME [PLUGIN]: the sum of its series, of which there must be one
metric() {
    busybox wget -q -O - "http://127.0.0.1:$1/metrics" | grep -E "^$2\{${3:+.*controller=\"$3[/\"]}" |
        awk '{ sum += $NF } END { if (!NR) exit 1; print sum }'
}

# at_least NUMBER COMMAND...
at_least() {
    local output
    output=$("${@:2}") || return
    ((output >= $1)) || { echo "expected at least $1, got $output" && return 1; }
}

# is_idle PORT
is_idle() {
    prints 0 metric "$1" workqueue_depth && prints 0 metric "$1" controller_runtime_active_workers
}

# has_passed_over_all PORT. A child that was written in the pass counts too, so that the later checks name it.
has_passed_over_all() {
    local plugin
    for plugin in "${PLUGINS[@]}"; do
        echo "$plugin:"
        at_least ${#TEAMS[@]} metric "$1" controller_runtime_reconcile_total "$plugin" || return
        at_least "$(grep -c "^$plugin " "$LOGS/children")" metric "$1" 'windlass_writes_(skipped|sent)_total' "$plugin" || return
    done
    is_idle "$1"
}

install_plugin() {
    local settings=()
    [ ! -f "$OLD/plugins/$1/settings.yaml" ] || settings=(--settings "$OLD/plugins/$1/settings.yaml")
    "$OLD/windlass" push "$OLD/target/plugins/$1.wasm" "$REGISTRY/plugins/$1:stable" --plain-http &&
        "$OLD/windlass" install "$REGISTRY/plugins/$1:stable" --plain-http --namespace "$NAMESPACE" "${settings[@]}" |
        kubectl apply --server-side -f -
}

create_parents() {
    local plugin
    kubectl create namespace "$1" || return
    for plugin in "${PLUGINS[@]}"; do
        kubectl apply --namespace "$1" -f "$OLD/plugins/$plugin/sample.yaml" || return
    done
}

# No node runs the children's Pods, so this plays their kubelet.
parents_are_ready() {
    local pod ready='{"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}'
    for pod in $(kubectl get pods --namespace "$1" --field-selector status.phase=Pending --output name); do
        kubectl patch --namespace "$1" "$pod" --subresource status --patch "$ready"
    done
    prints 2 field "$1" deployment/dhcp .status.availableReplicas &&
        prints True field "$1" keaapi/dhcp '.status.conditions[?(@.type=="Ready")].status' &&
        prints Ready field "$1" modelroute/wine .status.state &&
        prints Ready field "$1" passthroughmodel/provider .status.phase &&
        prints True field "$1" stack/lab '.status.conditions[?(@.type=="SharedVolumesResolved")].status'
}

# A line for each, with its plugin and its version.
children() {
    kubectl get "$KINDS" --all-namespaces --selector windlass.dev/plugin --output json 2>/dev/null |
        jq -r '.items[] | select(.metadata.annotations["windlass.dev/mark"]) | .kind as $kind | .metadata |
            "\(.labels["windlass.dev/plugin"]) \($kind) \(.namespace)/\(.name) \(.uid) \(.resourceVersion)"' | sort
}

# Each ControllerPlugin's digest, and whether it is ready.
revisions() {
    kubectl get controllerplugins --namespace "$NAMESPACE" --output json |
        jq -r '.items[] | "\(.metadata.name) \(.status.activeDigest) \(.status.conditions[] | select(.type == "Ready").status)"'
}

# What the host has sent since line $SETTLED of the audit log, as itself or as a plugin, even if it changed nothing or was
# refused. Its own namespace, with the Lease and the ControllerPlugins, is left out, and so are reviews and dry runs.
writes() {
    tail -n "+$((SETTLED + 1))" "$LOGS/audit.log" | jq -r --arg namespace "$NAMESPACE" '
        select(.user.username | startswith("system:serviceaccount:\($namespace):")) |
        select(.objectRef.namespace != $namespace and (.requestURI | contains("dryRun=") | not)) |
        select(.objectRef.apiGroup | IN("authorization.k8s.io", "authentication.k8s.io") | not) |
        "\(.verb) \(.objectRef | "\(.resource) \(.namespace)/\(.name)")"'
}

has_written() {
    writes | grep -Fx -- "$1"
}

import_image "$OLD/image.tar"
kubectl create namespace "$NAMESPACE" >/dev/null
# With no Pod network the hosts use the node's, where only one replica of each version finds its ports free.
cat >values.yaml <<EOF
hostNetwork: true
image: {pullPolicy: Never}
env:
  - {name: KUBERNETES_SERVICE_HOST, value: 127.0.0.1}
  - {name: KUBERNETES_SERVICE_PORT, value: "$API_PORT"}
registry: {config: {plainHTTP: ["$REGISTRY"]}}
EOF
check "Helm installs $RELEASE" helm install windlass "$OLD/deploy/helm/windlass" --namespace "$NAMESPACE" \
    --values values.yaml --set "image.tag=release-$RELEASE,ports.metrics=$OLD_METRICS"
eventually "the Deployment has a Pod" pod_of "release-$RELEASE"
OLD_POD=$(pod_of "release-$RELEASE")
bind_to_node "$NAMESPACE" "$OLD_POD"
eventually "it leads" prints 1 metric "$OLD_METRICS" leader_election_master_status

check "other projects' CRDs apply" kubectl apply --server-side -f "$OLD/tests/cluster/crds"
for plugin in "${PLUGINS[@]}"; do
    check "$RELEASE pushes and installs its $plugin" install_plugin "$plugin"
done
check "the CRDs are served" kubectl wait --for condition=Established crd --all
for plugin in "${PLUGINS[@]}"; do
    eventually "the Pod runs $plugin" \
        prints True field "$NAMESPACE" "controllerplugin/$plugin" '.status.conditions[?(@.type=="Ready")].status'
done
for team in "${TEAMS[@]}"; do check "$team creates its parents" create_parents "$team"; done
for team in "${TEAMS[@]}"; do eventually "those of $team are ready" parents_are_ready "$team"; done
KINDS=$(kubectl api-resources --verbs list,patch --output name | paste -sd,)
eventually "the host is idle" is_idle "$OLD_METRICS"
children >"$LOGS/children"
for plugin in "${PLUGINS[@]}"; do
    check "$plugin has children" at_least ${#TEAMS[@]} grep -c "^$plugin " "$LOGS/children"
done
REVISIONS=$(revisions)
SETTLED=$(wc -l <"$LOGS/audit.log")

check "the new chart needs no value that $RELEASE lacks" \
    helm upgrade windlass "$CHART" --namespace "$NAMESPACE" --reuse-values --dry-run=server
check "Helm upgrades it" helm upgrade windlass "$CHART" --namespace "$NAMESPACE" --values values.yaml \
    --set "ports.metrics=$NEW_METRICS,ports.probes=$((NEW_METRICS + 1))"
NEW_TAG=$(sed -n 's/^appVersion: //p' "$CHART/Chart.yaml")
eventually "the Deployment has a new Pod" pod_of "$NEW_TAG"
NEW_POD=$(pod_of "$NEW_TAG")
check "the old one still leads" prints 1 metric "$OLD_METRICS" leader_election_master_status
bind_to_node "$NAMESPACE" "$NEW_POD"
eventually "the new one is ready" prints true field "$NAMESPACE" "pod/$NEW_POD" '.status.containerStatuses[0].ready'
eventually "the old one goes" prints "" kubectl get pod "$OLD_POD" --namespace "$NAMESPACE" --ignore-not-found --output name
eventually "the new one leads" prints 1 metric "$NEW_METRICS" leader_election_master_status
eventually "it has passed over every parent and child" has_passed_over_all "$NEW_METRICS"
check "no pass has failed" prints 0 metric "$NEW_METRICS" controller_runtime_reconcile_errors_total
eventually "the same revisions run" prints "$REVISIONS" revisions
check "all $(wc -l <"$LOGS/children") children have the same resourceVersion" diff "$LOGS/children" <(children)
check "no write was sent to a child or a parent" prints "" writes

# The same two checks must be able to fail.
kubectl patch --namespace team-a keaapi/dhcp --type merge --patch '{"spec": {"replicas": 3}}' >/dev/null
eventually "an edit is reconciled" prints 3 field team-a deployment/dhcp .spec.replicas
eventually "the audit log shows that write" has_written "patch deployments team-a/dhcp"
check "and so does its resourceVersion" grep '^> kea-api Deployment team-a/dhcp ' <(diff "$LOGS/children" <(children))

check "a parent with a finalizer of $RELEASE can be deleted" kubectl delete --namespace team-b passthroughmodel/provider --timeout 180s
eventually "its key store goes with it" \
    prints "" kubectl get --namespace team-b secret/provider-api-keys --ignore-not-found --output name
check "the new Pod never restarted" prints 0 field "$NAMESPACE" "pod/$NEW_POD" '.status.containerStatuses[0].restartCount'
