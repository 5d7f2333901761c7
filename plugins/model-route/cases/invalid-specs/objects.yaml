apiVersion: legion.legion-platform.org/v1alpha1
kind: ModelRoute
metadata:
  name: no-slash
spec:
  urlPrefix: chat
  modelDeployments:
  - mdName: a
---
apiVersion: legion.legion-platform.org/v1alpha1
kind: ModelRoute
metadata:
  name: no-target
spec:
  urlPrefix: /chat
  modelDeployments: []
---
apiVersion: legion.legion-platform.org/v1alpha1
kind: ModelRoute
metadata:
  name: no-weight
spec:
  urlPrefix: /chat
  modelDeployments:
  - {mdName: a, weight: 1}
  - mdName: b
---
apiVersion: legion.legion-platform.org/v1alpha1
kind: ModelRoute
metadata:
  name: negative
spec:
  urlPrefix: /chat
  modelDeployments:
  - {mdName: a, weight: -1}
---
apiVersion: legion.legion-platform.org/v1alpha1
kind: ModelRoute
metadata:
  name: all-zero
spec:
  urlPrefix: /chat
  modelDeployments:
  - {mdName: a, weight: 0}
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
