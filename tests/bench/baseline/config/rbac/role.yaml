apiVersion: v1
kind: ServiceAccount
metadata: {name: baseline, namespace: windlass-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: baseline}
rules:
  - apiGroups: [kea.unkin.net]
    resources: [keaapis]
    verbs: [get, list, watch]
  - apiGroups: [kea.unkin.net]
    resources: [keaapis/status, keaapis/finalizers]
    verbs: [update]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create]
  - apiGroups: [""]
    resources: [serviceaccounts, services]
    verbs: [get, list, watch, create, update]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch, create, update]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings]
    verbs: [get, list, watch, create, update]
  # It may grant only what it holds.
  - apiGroups: [kea.unkin.net]
    resources: [keasubnets, keaclientclasses]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [kea.unkin.net]
    resources: [keasubnets/status, keaclientclasses/status]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: baseline}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: baseline}
subjects:
  - {kind: ServiceAccount, name: baseline, namespace: windlass-system}
