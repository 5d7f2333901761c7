apiVersion: legion.legion-platform.org/v1alpha1
kind: ModelRoute
metadata:
  name: chat
spec:
  urlPrefix: /chat/
  mirror: m
  modelDeployments:
  - {mdName: b, weight: 70}
  - {mdName: a, weight: 30}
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
  state: Ready
  serviceURL: b.default.svc.cluster.local
  lastRevisionName: b-1
---
apiVersion: legion.legion-platform.org/v1alpha1
kind: ModelDeployment
metadata:
  name: m
spec:
  image: registry.example/m:1
status:
  state: Ready
  serviceURL: m.default.svc.cluster.local
  lastRevisionName: m-1
