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
      Job default/shop-upgrade:
        object:
          apiVersion: batch/v1
          kind: Job
          metadata:
            annotations:
              example.windlass.dev/backup: generation-2
            labels:
              batch.kubernetes.io/job-name: shop-upgrade
              job-name: shop-upgrade
            name: shop-upgrade
            namespace: default
          spec:
            template:
              spec:
                containers:
                - args:
                  - backup
                  - shop-primary
                  image: registry.example.com/database:1
                  name: backup
                restartPolicy: Never
            ttlSecondsAfterFinished: 86400
        ownerReference: true
        state: created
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
    journal:
      "once:upgrade-backup": created for "generation-2"
    status:
      conditions:
      - message: the upgrade waits for the Job shop-upgrade; if that failed or has gone, set a new spec.backup
        observedGeneration: 2
        reason: BackingUp
        status: "False"
        type: Ready
      members: 2
      observedGeneration: 2
      primary: shop-0
- Database default/shop:
    children:
      Job default/shop-upgrade:
        state: unchanged
      Pod default/shop-0:
        state: unchanged
      Pod default/shop-1:
        state: unchanged
      Pod default/shop-1 (eviction):
        message: it would violate the disruption budget
        state: blocked
      PodDisruptionBudget default/shop:
        state: unchanged
      Service default/shop:
        state: unchanged
      Service default/shop-primary:
        state: unchanged
      StatefulSet default/shop:
        object:
          apiVersion: apps/v1
          kind: StatefulSet
          metadata:
            annotations:
              example.windlass.dev/version: "2"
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
                  example.windlass.dev/version: "2"
                labels:
                  example.windlass.dev/database: shop
              spec:
                containers:
                - env:
                  - name: PRIMARY
                    value: shop-primary
                  image: registry.example.com/database:2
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
    journal:
      "once:upgrade-backup": created for "generation-2"
    next: after 5s
    status:
      conditions:
      - message: "Pod shop-1: it would violate the disruption budget"
        observedGeneration: 2
        reason: ReconcileFailed
        status: "False"
        type: Ready
      members: 2
      observedGeneration: 2
      primary: shop-0
  "Database default/shop, pass 2":
    children:
      Job default/shop-upgrade:
        state: deleted
      Pod default/shop-0:
        state: unchanged
      Pod default/shop-1:
        state: unchanged
      Pod default/shop-1 (eviction):
        message: it would violate the disruption budget
        state: blocked
      PodDisruptionBudget default/shop:
        state: unchanged
      Service default/shop:
        state: unchanged
      Service default/shop-primary:
        state: unchanged
      StatefulSet default/shop:
        state: unchanged
    journal:
      "once:upgrade-backup": created for "generation-2"
    next: after 5s
    status:
      conditions:
      - message: "Pod shop-1: it would violate the disruption budget"
        observedGeneration: 2
        reason: ReconcileFailed
        status: "False"
        type: Ready
      members: 2
      observedGeneration: 2
      primary: shop-0
- Database default/shop:
    children:
      Pod default/shop-0:
        state: unchanged
      Pod default/shop-1:
        state: unchanged
      Pod default/shop-1 (eviction):
        state: deleted
      PodDisruptionBudget default/shop:
        state: unchanged
      Service default/shop:
        state: unchanged
      Service default/shop-primary:
        state: unchanged
      StatefulSet default/shop:
        state: unchanged
    journal:
      "once:upgrade-backup": created for "generation-2"
    status:
      conditions:
      - message: 2 of the members are still to be upgraded
        observedGeneration: 2
        reason: Upgrading
        status: "False"
        type: Ready
      members: 2
      observedGeneration: 2
      primary: shop-0
  "Database default/shop, pass 2":
    children:
      Pod default/shop-0:
        state: unchanged
      PodDisruptionBudget default/shop:
        state: unchanged
      Service default/shop:
        state: unchanged
      Service default/shop-primary:
        state: unchanged
      StatefulSet default/shop:
        state: unchanged
    journal:
      "once:upgrade-backup": created for "generation-2"
    status:
      conditions:
      - message: shop-1 is not ready
        observedGeneration: 2
        reason: MemberNotReady
        status: "False"
        type: Ready
      members: 1
      observedGeneration: 2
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
              example.windlass.dev/version: "2"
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
    journal:
      "once:upgrade-backup": created for "generation-2"
    status:
      conditions:
      - message: 1 of the members are still to be upgraded
        observedGeneration: 2
        reason: Upgrading
        status: "False"
        type: Ready
      members: 2
      observedGeneration: 2
      primary: shop-1
  "Database default/shop, pass 2":
    children:
      Pod default/shop-0:
        state: unchanged
      Pod default/shop-0 (eviction):
        state: deleted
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
    journal:
      "once:upgrade-backup": created for "generation-2"
    status:
      conditions:
      - message: 1 of the members are still to be upgraded
        observedGeneration: 2
        reason: Upgrading
        status: "False"
        type: Ready
      members: 2
      observedGeneration: 2
      primary: shop-1
  "Database default/shop, pass 3":
    children:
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
    journal:
      "once:upgrade-backup": created for "generation-2"
    status:
      conditions:
      - message: shop-0 is not ready
        observedGeneration: 2
        reason: MemberNotReady
        status: "False"
        type: Ready
      members: 1
      observedGeneration: 2
      primary: shop-1
