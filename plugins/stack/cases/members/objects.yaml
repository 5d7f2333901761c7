apiVersion: locostack.com/v1alpha1
kind: Stack
metadata:
  name: lab
spec:
  vectorStore: {enabled: false}
  database: {enabled: false}
---
apiVersion: locostack.com/v1alpha1
kind: ManagedTool
metadata:
  name: search
spec:
  stackRef: {name: lab}
---
apiVersion: locostack.com/v1alpha1
kind: ExternalModel
metadata:
  name: zeta
spec:
  stackRef: {name: lab}
---
apiVersion: locostack.com/v1alpha1
kind: ExternalModel
metadata:
  name: alpha
spec:
  stackRef: {name: lab}
---
apiVersion: locostack.com/v1alpha1
kind: ManagedModel
metadata:
  name: elsewhere
spec:
  stackRef: {name: other}
---
apiVersion: locostack.com/v1alpha1
kind: ExternalTool
metadata:
  name: loose
spec: {}
---
apiVersion: locostack.com/v1alpha1
kind: Component
metadata:
  name: extra
  labels:
    locostack.com/stack: lab
    locostack.com/component: Gateway
spec:
  category: Gateway
  template: {name: custom}
