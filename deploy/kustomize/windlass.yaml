# Made from deploy/helm/windlass by `make manifests`. Do not edit.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: windlass
  namespace: "windlass-system"
  labels:
    app.kubernetes.io/name: windlass
    app.kubernetes.io/instance: "windlass"
    app.kubernetes.io/version: "0.2.0"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: windlass
      app.kubernetes.io/instance: "windlass"
      windlass.dev/shard: ""
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "windlass"
  namespace: "windlass-system"
  labels:
    app.kubernetes.io/name: windlass
    app.kubernetes.io/instance: "windlass"
    app.kubernetes.io/version: "0.2.0"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: windlass:windlass-system:read-crds
  labels:
    app.kubernetes.io/name: windlass
    app.kubernetes.io/instance: "windlass"
    app.kubernetes.io/version: "0.2.0"
rules:
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: windlass:windlass-system:read-crds
  labels:
    app.kubernetes.io/name: windlass
    app.kubernetes.io/instance: "windlass"
    app.kubernetes.io/version: "0.2.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: windlass:windlass-system:read-crds
subjects:
  - kind: ServiceAccount
    name: "windlass"
    namespace: "windlass-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: windlass
  namespace: "windlass-system"
  labels:
    app.kubernetes.io/name: windlass
    app.kubernetes.io/instance: "windlass"
    app.kubernetes.io/version: "0.2.0"
rules:
  - apiGroups: [windlass.dev]
    resources: [controllerplugins]
    verbs: [get, list, watch, patch]
  - apiGroups: [windlass.dev]
    resources: [controllerplugins/status]
    verbs: [patch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update, patch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [get, create]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create, patch]
    resourceNames:
      - windlass-webhooks
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [impersonate]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: windlass
  namespace: "windlass-system"
  labels:
    app.kubernetes.io/name: windlass
    app.kubernetes.io/instance: "windlass"
    app.kubernetes.io/version: "0.2.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: windlass
subjects:
  - kind: ServiceAccount
    name: "windlass"
    namespace: "windlass-system"
---
apiVersion: v1
kind: Service
metadata:
  name: windlass-metrics
  namespace: "windlass-system"
  labels:
    app.kubernetes.io/name: windlass
    app.kubernetes.io/instance: "windlass"
    app.kubernetes.io/version: "0.2.0"
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: windlass
    app.kubernetes.io/instance: "windlass"
  ports:
    - name: metrics
      port: 8080
      targetPort: metrics
---
apiVersion: v1
kind: Service
metadata:
  name: windlass-webhooks
  namespace: "windlass-system"
  labels:
    app.kubernetes.io/name: windlass
    app.kubernetes.io/instance: "windlass"
    app.kubernetes.io/version: "0.2.0"
    app.kubernetes.io/component: webhooks
spec:
  selector:
    app.kubernetes.io/name: windlass
    app.kubernetes.io/instance: "windlass"
    windlass.dev/shard: ""
  ports:
    - name: webhooks
      port: 443
      targetPort: webhooks
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: windlass
  namespace: "windlass-system"
  labels:
    app.kubernetes.io/name: windlass
    app.kubernetes.io/instance: "windlass"
    app.kubernetes.io/version: "0.2.0"
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: windlass
      app.kubernetes.io/instance: "windlass"
      windlass.dev/shard: ""
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: windlass
        app.kubernetes.io/name: windlass
        windlass.dev/shard: ""
    spec:
      serviceAccountName: "windlass"
      enableServiceLinks: false
      terminationGracePeriodSeconds: 45
      securityContext:
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      nodeSelector:
        kubernetes.io/os: linux
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: windlass
              app.kubernetes.io/instance: "windlass"
              windlass.dev/shard: ""
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: windlass
              app.kubernetes.io/instance: "windlass"
              windlass.dev/shard: ""
      containers:
        - name: windlass
          image: "localhost/windlass:0.2.0"
          imagePullPolicy: IfNotPresent
          args:
            - serve
            - --namespace=$(POD_NAMESPACE)
            - --leader-elect
            - --cache-dir=/var/cache/windlass/cache
            - --cache-size=1Gi
            - --metrics-bind-address=:8080
            - --health-probe-bind-address=:8081
            - --webhook-bind-address=:9443
            - --log-format=json
            - "--log-level=info"
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
          ports:
            - name: metrics
              containerPort: 8080
            - name: probes
              containerPort: 8081
            - name: webhooks
              containerPort: 9443
          startupProbe:
            httpGet:
              path: /healthz
              port: probes
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 30
          livenessProbe:
            httpGet:
              path: /healthz
              port: probes
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: probes
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            limits:
              memory: 3Gi
            requests:
              cpu: 100m
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - name: cache
              mountPath: /var/cache/windlass
            - name: tmp
              mountPath: /tmp
      volumes:
        - name: cache
          emptyDir:
            sizeLimit: 3Gi
        - name: tmp
          emptyDir: {}
