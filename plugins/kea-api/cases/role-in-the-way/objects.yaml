apiVersion: kea.unkin.net/v1alpha1
kind: KeaAPI
metadata:
  name: dhcp
spec: {}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: dhcp
rules: []
