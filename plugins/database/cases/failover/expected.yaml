# Written by `windlass test --update`. A value of <any> matches anything.
Database default/shop:
  children:
    PodDisruptionBudget default/shop:
      object:
        apiVersion: policy/v1
        kind: PodDisruptionBudget
        metadata:
          name: shop
          namespace: default
        spec:
          maxUnavailable: 1
          selector:
            matchLabels:
              example.windlass.dev/database: shop
      ownerReference: true
      state: created
    Service default/shop:
      object:
        apiVersion: v1
        kind: Service
        metadata:
          name: shop
          namespace: default
        spec:
          clusterIP: None
          ports:
          - port: 5432
          selector:
            example.windlass.dev/database: shop
      ownerReference: true
      state: created
    Service default/shop-primary:
      object:
        apiVersion: v1
        kind: Service
        metadata:
          name: shop-primary
          namespace: default
        spec:
          ports:
          - port: 5432
          selector:
            example.windlass.dev/database: shop
            statefulset.kubernetes.io/pod-name: shop-0
      ownerReference: true
      state: created
    StatefulSet default/shop:
      object:
        apiVersion: apps/v1
        kind: StatefulSet
        metadata:
          annotations:
            example.windlass.dev/version: "1"
          name: shop
          namespace: default
        spec:
          podManagementPolicy: Parallel
          replicas: 2
          selector:
            matchLabels:
              example.windlass.dev/database: shop
          serviceName: shop
          template:
            metadata:
              annotations:
                example.windlass.dev/version: "1"
              labels:
                example.windlass.dev/database: shop
            spec:
              containers:
              - env:
                - name: PRIMARY
                  value: shop-primary
                image: registry.example.com/database:1
                name: database
                readinessProbe:
                  tcpSocket:
                    port: 5432
                volumeMounts:
                - mountPath: /data
                  name: data
                - mountPath: /etc/member
                  name: member
              volumes:
              - downwardAPI:
                  items:
                  - fieldRef:
                      fieldPath: metadata.labels['example.windlass.dev/role']
                    path: role
                name: member
          updateStrategy:
            type: OnDelete
          volumeClaimTemplates:
          - metadata:
              name: data
            spec:
              accessModes:
              - ReadWriteOnce
              resources:
                requests:
                  storage: 1Gi
      ownerReference: true
      state: updated
  next: after 2s
  status:
    conditions:
    - message: shop-0 is not ready
      observedGeneration: 1
      reason: MemberNotReady
      status: "False"
      type: Ready
    members: 0
    observedGeneration: 1
    primary: shop-0
"Database default/shop, pass 2":
  children:
    Pod default/shop-0:
      object:
        apiVersion: v1
        kind: Pod
        metadata:
          annotations:
            example.windlass.dev/version: "1"
          labels:
            example.windlass.dev/database: shop
            example.windlass.dev/role: primary
          name: shop-0
          namespace: default
          ownerReferences:
          - apiVersion: apps/v1
            kind: StatefulSet
            controller: true
            name: shop
            uid: members
      ownerReference: false
      state: updated
    Pod default/shop-1:
      object:
        apiVersion: v1
        kind: Pod
        metadata:
          annotations:
            example.windlass.dev/version: "1"
          labels:
            example.windlass.dev/database: shop
            example.windlass.dev/role: replica
          name: shop-1
          namespace: default
          ownerReferences:
          - apiVersion: apps/v1
            kind: StatefulSet
            controller: true
            name: shop
            uid: members
      ownerReference: false
      state: updated
    PodDisruptionBudget default/shop:
      state: unchanged
    Service default/shop:
      state: unchanged
    Service default/shop-primary:
      state: unchanged
    StatefulSet default/shop:
      state: unchanged
  status:
    conditions:
    - message: every member is ready
      observedGeneration: 1
      reason: Running
      status: "True"
      type: Ready
    members: 2
    observedGeneration: 1
    primary: shop-0
then:
- Database default/shop:
    children:
      Pod default/shop-0:
        state: unchanged
      Pod default/shop-1:
        state: unchanged
      PodDisruptionBudget default/shop:
        state: unchanged
      Service default/shop:
        state: unchanged
      Service default/shop-primary:
        state: unchanged
      StatefulSet default/shop:
        state: unchanged
    next: after 2s
    status:
      conditions:
      - message: shop-0 is not ready
        observedGeneration: 1
        reason: MemberNotReady
        status: "False"
        type: Ready
      members: 2
      observedGeneration: 1
      primary: shop-0
- Database default/shop:
    children:
      Pod default/shop-0:
        object:
          apiVersion: v1
          kind: Pod
          metadata:
            annotations:
              example.windlass.dev/version: "1"
            labels:
              example.windlass.dev/database: shop
              example.windlass.dev/role: replica
            name: shop-0
            namespace: default
            ownerReferences:
            - apiVersion: apps/v1
              kind: StatefulSet
              controller: true
              name: shop
              uid: members
        ownerReference: false
        state: updated
      Pod default/shop-1:
        object:
          apiVersion: v1
          kind: Pod
          metadata:
            annotations:
              example.windlass.dev/version: "1"
            labels:
              example.windlass.dev/database: shop
              example.windlass.dev/role: primary
            name: shop-1
            namespace: default
            ownerReferences:
            - apiVersion: apps/v1
              kind: StatefulSet
              controller: true
              name: shop
              uid: members
        ownerReference: false
        state: updated
      PodDisruptionBudget default/shop:
        state: unchanged
      Service default/shop:
        state: unchanged
      Service default/shop-primary:
        object:
          apiVersion: v1
          kind: Service
          metadata:
            name: shop-primary
            namespace: default
          spec:
            ports:
            - port: 5432
            selector:
              example.windlass.dev/database: shop
              statefulset.kubernetes.io/pod-name: shop-1
        ownerReference: true
        state: updated
      StatefulSet default/shop:
        state: unchanged
    status:
      conditions:
      - message: shop-0 is not ready
        observedGeneration: 1
        reason: MemberNotReady
        status: "False"
        type: Ready
      members: 2
      observedGeneration: 1
      primary: shop-1
