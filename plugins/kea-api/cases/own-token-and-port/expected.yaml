# Written by `windlass test --update`. A value of <any> matches anything.
KeaAPI default/dhcp:
  children:
    Deployment default/dhcp:
      object:
        apiVersion: apps/v1
        kind: Deployment
        metadata:
          labels:
            app.kubernetes.io/instance: dhcp
            app.kubernetes.io/managed-by: kea-operator
            app.kubernetes.io/name: kea-api
          name: dhcp
          namespace: default
        spec:
          replicas: 3
          selector:
            matchLabels:
              app.kubernetes.io/instance: dhcp
              app.kubernetes.io/managed-by: kea-operator
              app.kubernetes.io/name: kea-api
          template:
            metadata:
              labels:
                app.kubernetes.io/instance: dhcp
                app.kubernetes.io/managed-by: kea-operator
                app.kubernetes.io/name: kea-api
            spec:
              containers:
              - command:
                - kea-api
                env:
                - name: LISTEN_ADDR
                  value: ":9090"
                - name: TARGET_NAMESPACE
                  value: default
                - name: KEA_API_TOKEN
                  valueFrom:
                    secretKeyRef:
                      key: token
                      name: mine
                image: registry.example/kea-api:2
                name: kea-api
                ports:
                - containerPort: 9090
                  name: http
                readinessProbe:
                  httpGet:
                    path: /healthz
                    port: 9090
                  initialDelaySeconds: 3
                  periodSeconds: 10
                resources:
                  limits:
                    memory: 64Mi
                securityContext:
                  allowPrivilegeEscalation: false
                  capabilities:
                    drop:
                    - ALL
                  readOnlyRootFilesystem: true
                  runAsNonRoot: true
              nodeSelector:
                zone: a
              serviceAccountName: dhcp
              tolerations:
              - key: edge
                operator: Exists
      ownerReference: true
      state: created
    Role default/dhcp:
      object:
        apiVersion: rbac.authorization.k8s.io/v1
        kind: Role
        metadata:
          labels:
            app.kubernetes.io/instance: dhcp
            app.kubernetes.io/managed-by: kea-operator
            app.kubernetes.io/name: kea-api
          name: dhcp
          namespace: default
        rules:
        - apiGroups:
          - kea.unkin.net
          resources:
          - keasubnets
          - keaclientclasses
          verbs:
          - get
          - list
          - watch
          - create
          - update
          - patch
          - delete
        - apiGroups:
          - kea.unkin.net
          resources:
          - keasubnets/status
          - keaclientclasses/status
          verbs:
          - get
      ownerReference: true
      state: created
    RoleBinding default/dhcp:
      object:
        apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        metadata:
          labels:
            app.kubernetes.io/instance: dhcp
            app.kubernetes.io/managed-by: kea-operator
            app.kubernetes.io/name: kea-api
          name: dhcp
          namespace: default
        roleRef:
          apiGroup: rbac.authorization.k8s.io
          kind: Role
          name: dhcp
        subjects:
        - kind: ServiceAccount
          name: dhcp
          namespace: default
      ownerReference: true
      state: created
    Secret default/mine:
      state: unchanged
    Service default/dhcp:
      object:
        apiVersion: v1
        kind: Service
        metadata:
          annotations:
            example.com/public: "no"
          labels:
            app.kubernetes.io/instance: dhcp
            app.kubernetes.io/managed-by: kea-operator
            app.kubernetes.io/name: kea-api
          name: dhcp
          namespace: default
        spec:
          ports:
          - name: http
            port: 9090
            targetPort: 9090
          selector:
            app.kubernetes.io/instance: dhcp
            app.kubernetes.io/managed-by: kea-operator
            app.kubernetes.io/name: kea-api
          type: NodePort
      ownerReference: true
      state: created
    ServiceAccount default/dhcp:
      object:
        apiVersion: v1
        kind: ServiceAccount
        metadata:
          labels:
            app.kubernetes.io/instance: dhcp
            app.kubernetes.io/managed-by: kea-operator
            app.kubernetes.io/name: kea-api
          name: dhcp
          namespace: default
      ownerReference: true
      state: created
  next: after 10s
  status:
    conditions:
    - message: waiting for pods to become ready
      observedGeneration: 1
      reason: Progressing
      status: "False"
      type: Ready
    endpoint: http://dhcp.default.svc:9090
    observedGeneration: 1
    phase: Progressing
    readyReplicas: 0
