apiVersion: legion.legion-platform.org/v1alpha1
kind: ModelRoute
metadata:
  name: chat
spec:
  urlPrefix: /chat
  mirror: m
  modelDeployments:
  - {mdName: a, weight: 50}
  - {mdName: b, weight: 50}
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
---
apiVersion: legion.legion-platform.org/v1alpha1
kind: ModelDeployment
metadata:
  name: m
spec:
  image: registry.example/m:1
status:
  state: Processing
  serviceURL: m.default.svc.cluster.local
  lastRevisionName: m-1
