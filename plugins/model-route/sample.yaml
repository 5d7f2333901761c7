# Another controller normally writes the status of a ModelDeployment.
apiVersion: legion.legion-platform.org/v1alpha1
kind: ModelDeployment
metadata:
  name: wine-stable
spec:
  image: registry.example.com/wine:1
status:
  state: Ready
  serviceURL: wine-stable.default.svc.cluster.local
  lastRevisionName: wine-stable-00004
---
apiVersion: legion.legion-platform.org/v1alpha1
kind: ModelDeployment
metadata:
  name: wine-canary
spec:
  image: registry.example.com/wine:2
status:
  state: Ready
  serviceURL: wine-canary.default.svc.cluster.local
  lastRevisionName: wine-canary-00001
---
apiVersion: legion.legion-platform.org/v1alpha1
kind: ModelRoute
metadata:
  name: wine
spec:
  urlPrefix: /custom/wine
  modelDeployments:
    - {mdName: wine-stable, weight: 90}
    - {mdName: wine-canary, weight: 10}
