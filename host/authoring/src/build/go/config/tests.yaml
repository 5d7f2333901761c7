# What kustomize might render for an operator that uses a little of everything.
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: carts.example.com, annotations: {cert-manager.io/inject-ca-from: shop/cert, kept: "yes"}}
  spec: {conversion: {strategy: Webhook}}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: cache, namespace: shop}
  spec: {template: {spec: {containers: [{name: redis}]}}}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: operator, namespace: shop}
  spec:
    template:
      metadata: {labels: {app: operator}}
      spec:
        serviceAccountName: operator
        containers:
          - name: kube-rbac-proxy
          - name: manager
            command: [/manager, run]
            args: [--webhook-cert-path=/serving, --metrics-cert-name, tls.crt, --database-cert-path=/db, --leader-elect]
            envFrom: [{configMapRef: {name: tuning}, prefix: SHOP_}, {secretRef: {name: extra, optional: true}}]
            env:
              - {name: EMPTY}
              - {name: SIZE, valueFrom: {configMapKeyRef: {name: tuning, key: size}}}
              - {name: TOKEN, valueFrom: {secretKeyRef: {name: login, key: token}}}
              - {name: HOME_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
              - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            volumeMounts:
              - {name: serving, mountPath: /serving}
              - {name: login, mountPath: /db/}
              - {name: login, mountPath: /token, subPath: token}
              - {name: tuning, mountPath: /size, subPath: size}
              - {name: both, mountPath: /etc/shop}
              - {name: disk, mountPath: /data}
        volumes:
          - {name: serving, secret: {secretName: serving}}
          - {name: login, secret: {secretName: login}}
          - {name: tuning, configMap: {name: tuning}}
          - name: both
            projected: {sources: [{configMap: {name: tuning}}, {secret: {name: login, items: [{key: token, path: a/b}]}}]}
          - {name: disk, persistentVolumeClaim: {claimName: disk}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: tuning, namespace: shop}, data: {size: "3"}}
- {apiVersion: v1, kind: Secret, metadata: {name: login, namespace: shop}, stringData: {token: hunter2}}
- {apiVersion: v1, kind: Service, metadata: {name: cache, namespace: shop}, spec: {selector: {app: cache}}}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata: {name: manager}
  aggregationRule: {clusterRoleSelectors: [{matchLabels: {part: "yes"}}]}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata: {name: part, labels: {part: "yes"}}
  rules: [{apiGroups: [""], resources: [pods], verbs: [get]}, {nonResourceURLs: [/logs], verbs: [get]}]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata: {name: at-home}
  rules: [{apiGroups: [""], resources: [secrets], verbs: [list]}]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: Role
  metadata: {name: shop-leader-election-role, namespace: shop}
  rules: [{apiGroups: [coordination.k8s.io], resources: [leases], verbs: [update]}]
- &everywhere
  apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata: {name: binding}
  roleRef: {kind: ClusterRole, name: manager}
  subjects: [{kind: ServiceAccount, name: operator, namespace: shop}]
- {<<: *everywhere, roleRef: {kind: ClusterRole, name: view}}
- {<<: *everywhere, roleRef: {kind: ClusterRole, name: at-home}, subjects: [{kind: ServiceAccount, name: cache}]}
- {<<: *everywhere, kind: RoleBinding, roleRef: {kind: ClusterRole, name: at-home}}
- {<<: *everywhere, kind: RoleBinding, roleRef: {kind: Role, name: shop-leader-election-role}}
- {<<: *everywhere, kind: RoleBinding, metadata: {name: away, namespace: kube-system}}
- apiVersion: admissionregistration.k8s.io/v1
  kind: MutatingWebhookConfiguration
  metadata: {name: hooks}
  webhooks:
    - {name: cart.a.io, clientConfig: {service: {name: hooks, path: /a}}, reinvocationPolicy: IfNeeded}
    - {name: cart.b.io, clientConfig: {service: {name: hooks}}}
    - {name: cached.a.io, clientConfig: {service: {name: cache, namespace: shop}}}
