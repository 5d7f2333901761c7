# llm-serving-pack needs more than its config/rbac/role.yaml grants, natively too. Both builds get the same.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: missing-rights}
rules:
  - {apiGroups: [cert-manager.io], resources: [certificates], verbs: [get, create, update]}
  - {apiGroups: [gateway.networking.k8s.io], resources: [gateways, referencegrants], verbs: [get, create, update]}
  - {apiGroups: [monitoring.coreos.com], resources: [podmonitors], verbs: [get, create, update]}
  - {apiGroups: [inference.networking.k8s.io], resources: [inferencepools], verbs: [get, list, watch, create, update]}
  # It lists Pods, and can put into a Role only what it has itself.
  - {apiGroups: [""], resources: [pods, endpoints], verbs: [get, list, watch]}
  - {apiGroups: [inference.networking.x-k8s.io], resources: ["*"], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: missing-rights}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: missing-rights}
subjects:
  - {kind: ServiceAccount, name: native, namespace: windlass-system}
  - {kind: ServiceAccount, name: llm-serving-pack, namespace: windlass-system}
