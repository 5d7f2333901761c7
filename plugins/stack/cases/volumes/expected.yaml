# Written by `windlass test --update`. A value of <any> matches anything.
Stack default/lab:
  children:
    PersistentVolumeClaim default/lab-models:
      lifetime: parent
      object:
        apiVersion: v1
        kind: PersistentVolumeClaim
        metadata:
          labels:
            locostack.com/component: SharedVolume
            locostack.com/name: models
            locostack.com/stack: lab
          name: lab-models
          namespace: default
        spec:
          accessModes:
          - ReadWriteMany
          resources:
            requests:
              storage: 1Gi
          storageClassName: ""
          volumeName: models
      ownerReference: true
      state: created
    PersistentVolumeClaim default/lab-single:
      lifetime: parent
      object:
        apiVersion: v1
        kind: PersistentVolumeClaim
        metadata:
          labels:
            locostack.com/component: SharedVolume
            locostack.com/name: single
            locostack.com/stack: lab
          name: lab-single
          namespace: default
        spec:
          accessModes:
          - ReadWriteMany
          resources:
            requests:
              storage: 1Gi
          storageClassName: ""
          volumeName: single
      ownerReference: true
      state: created
  status:
    componentStatus:
      database: disabled
      gateway: disabled
      graphStore: disabled
      observability: disabled
      vectorStore: disabled
    conditions:
    - message: "volume missing: it does not exist; volume single: it cannot bind, since it lacks access mode ReadWriteMany"
      observedGeneration: 1
      reason: ReconcileFailed
      status: "False"
      type: SharedVolumesResolved
    - message: every Component is available
      observedGeneration: 1
      reason: ReconcileSucceeded
      status: "True"
      type: ComponentsReconciled
    observedGeneration: 1
then:
- Stack default/lab:
    children:
      PersistentVolumeClaim default/lab-models:
        state: kept
      PersistentVolumeClaim default/lab-single:
        state: kept
    status:
      componentStatus:
        database: disabled
        gateway: disabled
        graphStore: disabled
        observability: disabled
        vectorStore: disabled
      conditions:
      - message: every shared volume has its claim
        observedGeneration: 2
        reason: ReconcileSucceeded
        status: "True"
        type: SharedVolumesResolved
      - message: every Component is available
        observedGeneration: 2
        reason: ReconcileSucceeded
        status: "True"
        type: ComponentsReconciled
      observedGeneration: 2
