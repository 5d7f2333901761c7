# Written by `windlass test --update`. A value of <any> matches anything.
Database default/shop:
  children:
    Job default/shop-backup:
      object:
        apiVersion: batch/v1
        kind: Job
        metadata:
          annotations:
            example.windlass.dev/backup: monday
          labels:
            batch.kubernetes.io/job-name: shop-backup
            job-name: shop-backup
          name: shop-backup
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
      state: created
  journal:
    "once:backup": created for "monday"
  next: after 2s
  status:
    conditions:
    - message: shop-0 is not ready
      observedGeneration: 2
      reason: MemberNotReady
      status: "False"
      type: Ready
    members: 0
    observedGeneration: 2
    primary: shop-0
then:
- Database default/shop:
    children:
      Job default/shop-backup:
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
      "once:backup": created for "monday"
    next: after 2s
    status:
      conditions:
      - message: shop-0 is not ready
        observedGeneration: 2
        reason: MemberNotReady
        status: "False"
        type: Ready
      members: 0
      observedGeneration: 2
      primary: shop-0
- Database default/shop:
    children:
      Job default/shop-backup:
        object:
          apiVersion: batch/v1
          kind: Job
          metadata:
            annotations:
              example.windlass.dev/backup: tuesday
            labels:
              batch.kubernetes.io/job-name: shop-backup
              job-name: shop-backup
            name: shop-backup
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
      PodDisruptionBudget default/shop:
        state: unchanged
      Service default/shop:
        state: unchanged
      Service default/shop-primary:
        state: unchanged
      StatefulSet default/shop:
        state: unchanged
    journal:
      "once:backup": created for "tuesday"
    next: after 2s
    status:
      conditions:
      - message: shop-0 is not ready
        observedGeneration: 3
        reason: MemberNotReady
        status: "False"
        type: Ready
      members: 0
      observedGeneration: 3
      primary: shop-0
