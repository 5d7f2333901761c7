apiVersion: legion.legion-platform.org/v1alpha1
kind: ModelRoute
metadata:
  name: chat
spec:
  urlPrefix: /chat
  modelDeployments:
  - {mdName: a, weight: 0}
  - {mdName: b, weight: 100}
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
  name: b
spec:
  image: registry.example/b:1
status:
  state: Failed
  serviceURL: b.default.svc.cluster.local
  lastRevisionName: b-1
