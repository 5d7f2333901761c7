apiVersion: v1
kind: PersistentVolume
metadata:
  name: models
spec:
  capacity: {storage: 10Gi}
  accessModes: [ReadWriteMany]
  nfs: {server: nfs.example.com, path: /models}
---
apiVersion: locostack.com/v1alpha1
kind: ExternalModel
metadata:
  name: chat
spec:
  stackRef: {name: lab}
---
apiVersion: locostack.com/v1alpha1
kind: ManagedTool
metadata:
  name: search
spec:
  stackRef: {name: lab}
---
apiVersion: locostack.com/v1alpha1
kind: Stack
metadata:
  name: lab
spec:
  sharedVolumes: [models]
  observability: {}
