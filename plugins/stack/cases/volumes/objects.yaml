apiVersion: locostack.com/v1alpha1
kind: Stack
metadata:
  name: lab
spec:
  sharedVolumes: [missing, models, single]
  gateway: {enabled: false}
  vectorStore: {enabled: false}
  database: {enabled: false}
---
apiVersion: v1
kind: PersistentVolume
metadata:
  name: models
spec:
  accessModes: [ReadWriteMany]
  capacity: {storage: 1Gi}
  hostPath: {path: /srv/models}
---
apiVersion: v1
kind: PersistentVolume
metadata:
  name: single
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  hostPath: {path: /srv/single}
