apiVersion: legion.legion-platform.org/v1alpha1
kind: ModelRoute
metadata:
  name: chat
spec:
  urlPrefix: /custom/chat
  modelDeployments:
  - mdName: a
---
apiVersion: legion.legion-platform.org/v1alpha1
kind: ModelDeployment
metadata:
  name: a
spec:
  image: registry.example/a:1
status:
  state: Ready
  serviceURL: a.default.svc.cluster.local
  lastRevisionName: a-1
