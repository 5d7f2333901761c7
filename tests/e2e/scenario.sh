# shellcheck shell=bash
# Installs the chart, and has its Pod pull, run and reload a signed plugin, and serve hooks. Sourced by `run`.

CHART=$ROOT/deploy/helm/windlass
NAMESPACE=windlass-system
PLUGIN=$REGISTRY/plugins/script

plugin_field() {
    field "$NAMESPACE" controllerplugin/script "$1"
}

host_pod() {
    kubectl get pods --namespace "$1" --output 'jsonpath={.items[0].metadata.name}'
}

# publish FILE TAG: prints the digest
publish() {
    "$WINDLASS" push "$1" "$PLUGIN:$2" --plain-http >/dev/null
    oras resolve --plain-http "$PLUGIN:$2"
}

# Without the first two flags, cosign would call public services.
sign() {
    COSIGN_PASSWORD='' cosign sign --use-signing-config=false --tlog-upload=false --yes --key cosign.key \
        --allow-http-registry "$PLUGIN@$1"
}

apply_parent() {
    kubectl apply --namespace default -f - >/dev/null <<EOF
apiVersion: test.windlass.dev/v1
kind: Script
metadata: {name: hello}
spec:
  children:
    - key: greeting
      object: {apiVersion: v1, kind: ConfigMap, metadata: {name: greeting}, data: {text: $1}}
EOF
}

# create_widget VERSION NAME SPEC
create_widget() {
    kubectl create --namespace default -f - <<EOF
{"apiVersion": "test.windlass.dev/$1", "kind": "Widget", "metadata": {"name": "$2"}, "spec": $3}
EOF
}

# widget_field VERSION NAME PATH
widget_field() {
    field default "widgets.$1.test.windlass.dev/$2" "$3"
}

# refused TEXT COMMAND...
refused() {
    local output
    output=$("${@:2}" 2>&1) && echo "it was accepted" && return 1
    grep -F -- "$1" <<<"$output" || { echo "$output" && return 1; }
}

as_host() {
    kubectl --namespace "$NAMESPACE" --as "system:serviceaccount:$NAMESPACE:windlass" "$@"
}

default_pod_is_restricted() {
    kubectl create namespace restricted
    kubectl label namespace restricted pod-security.kubernetes.io/enforce=restricted
    kubectl create serviceaccount windlass --namespace restricted
    dry_run_pod || return
    # The same dry run must be able to fail.
    refused 'violates PodSecurity' dry_run_pod --set hostNetwork=true
}

dry_run_pod() {
    local spec
    spec=$(helm template windlass "$CHART" --namespace restricted --show-only templates/hosts.yaml "$@" |
        kubectl create --dry-run=client --output 'jsonpath={.spec.template.spec}' -f -)
    kubectl create --namespace restricted --dry-run=server -f - <<EOF
{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "windlass"}, "spec": $spec}
EOF
}

accepted() {
    "$@" | kubectl apply --dry-run=server --validate=strict -f -
}

kubectl create namespace "$NAMESPACE" >/dev/null
check "the default Pod passes the restricted level" default_pod_is_restricted
check "the plain manifests are accepted" accepted kubectl kustomize "$ROOT/deploy/kustomize"
check "the chart is accepted with every option on" \
    accepted helm template windlass "$CHART" --namespace "$NAMESPACE" --values "$ROOT/tests/deploy/every-value.yaml"

# With no Pod network, the one replica uses the node's. It knows the registry only as a mirror.
cat >values.yaml <<EOF
replicas: 1
hostNetwork: true
image: {pullPolicy: Never}
env:
  - {name: KUBERNETES_SERVICE_HOST, value: 127.0.0.1}
  - {name: KUBERNETES_SERVICE_PORT, value: "$API_PORT"}
registry:
  config:
    mirrors: [{from: "localhost:1", to: "localhost:${REGISTRY#*:}"}]
    plainHTTP: ["localhost:${REGISTRY#*:}"]
rbac: {pluginServiceAccounts: [script, widget], pullSecrets: [pull]}
EOF
# An earlier chart, whose CRD lacks a short name that the upgrade must bring.
cp -r "$CHART" earlier-chart
sed -i 's/cplugin/earlier/' earlier-chart/files/crd.yaml
check "Helm installs the chart" helm install windlass earlier-chart --namespace "$NAMESPACE" --values values.yaml
check "Helm upgrades it" helm upgrade windlass "$CHART" --namespace "$NAMESPACE" --values values.yaml
check "the upgrade brings the new CRD" prints cplugin field default crd/controllerplugins.windlass.dev '.spec.names.shortNames[0]'
eventually "the Deployment has a Pod" host_pod "$NAMESPACE"
POD=$(host_pod "$NAMESPACE")
bind_to_node "$NAMESPACE" "$POD"
eventually "the Pod is ready" prints true field "$NAMESPACE" "pod/$POD" '.status.containerStatuses[0].ready'
CONTAINER=$(field "$NAMESPACE" "pod/$POD" '.status.containerStatuses[0].containerID')

COSIGN_PASSWORD='' cosign generate-key-pair 2>/dev/null
FIRST=$(publish "$ROOT/target/plugins/script.wasm" stable)
check "cosign signs the plugin" sign "$FIRST"
"$WINDLASS" install "$PLUGIN:stable" --plain-http --namespace "$NAMESPACE" >install.yaml
# The ControllerPlugin asks for a signature from the start.
cat >patch.yaml <<EOF
apiVersion: windlass.dev/v1alpha1
kind: ControllerPlugin
metadata: {name: script}
spec:
  image: localhost:1/plugins/script:stable
  pollInterval: 1s
  verify:
    keys:
      - |
$(sed 's/^/        /' cosign.pub)
EOF
echo '{resources: [install.yaml], patches: [{path: patch.yaml, target: {kind: ControllerPlugin}}]}' >kustomization.yaml
check "the plugin's manifests apply" kubectl apply --server-side --kustomize .
eventually "the Pod runs the signed plugin" prints "$FIRST" plugin_field .status.activeDigest
apply_parent one
eventually "a parent gets its child" prints one field default configmap/greeting .data.text
eventually "and its status" prints True field default script/hello '.status.conditions[?(@.type=="Ready")].status'
CHILD=$(field default configmap/greeting .metadata.uid)

# An empty custom section named v2 makes other bytes, which must be pulled, verified and compiled anew.
{ cat "$ROOT/target/plugins/script.wasm" && printf '\0\3\2v2'; } >second.wasm
SECOND=$(publish second.wasm stable)
eventually "an unsigned second version is refused" prints True plugin_field '.status.conditions[?(@.type=="Stalled")].status'
check "the first keeps running" prints "$FIRST" plugin_field .status.activeDigest
check "cosign signs the second version" sign "$SECOND"
eventually "the Pod reloads it" prints "$SECOND" plugin_field .status.activeDigest
apply_parent two
eventually "the second version reconciles" prints two field default configmap/greeting .data.text

"$WINDLASS" push "$ROOT/target/plugins/widget.wasm" "$REGISTRY/plugins/widget:stable" --plain-http >/dev/null
check "a plugin with hooks installs" "$WINDLASS" install "$REGISTRY/plugins/widget:stable" --plain-http --apply \
    --namespace "$NAMESPACE" --image localhost:1/plugins/widget:stable
check "its hooks are behind the chart's Service" prints windlass-webhooks \
    field default "validatingwebhookconfiguration/widget.$NAMESPACE.windlass.dev" '.webhooks[0].clientConfig.service.name'
eventually "the Pod runs it" prints True field "$NAMESPACE" controllerplugin/widget '.status.conditions[?(@.type=="Ready")].status'
check "a Widget is admitted" create_widget v2 plain '{}'
check "with its default" prints 1 widget_field v2 plain .spec.replicas
check "one that is too large is refused" refused spec.replicas create_widget v2 large '{"replicas": 11}'
check "one of the old version is admitted" create_widget v1 old '{"size": 3}'
check "and converted" prints 3 widget_field v2 old .spec.replicas
check "one of the new is converted back" prints 1 widget_field v1 plain .spec.size
check "the host may read its certificate" as_host get secret windlass-webhooks
check "but no other Secret" refused Forbidden as_host get secret other
check "and create none" refused forbidden as_host create secret generic other
check "the container is the same" prints "$CONTAINER" field "$NAMESPACE" "pod/$POD" '.status.containerStatuses[0].containerID'
check "and never restarted" prints 0 field "$NAMESPACE" "pod/$POD" '.status.containerStatuses[0].restartCount'

check "the Pod stops" kubectl delete pod "$POD" --namespace "$NAMESPACE" --timeout 50s
check "it released the Lease" prints "" field "$NAMESPACE" lease/windlass .spec.holderIdentity
check "Helm uninstalls the chart" helm uninstall windlass --namespace "$NAMESPACE"
check "the ControllerPlugin stays" prints "" plugin_field .metadata.deletionTimestamp
check "the child stays" prints "$CHILD" field default configmap/greeting .metadata.uid
