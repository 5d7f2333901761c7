apiVersion: terdut.ryuvia.com/v1alpha1
kind: TerdutServer
metadata:
  name: pager
spec:
  endpoint: https://terdut.example/
  credentialsSecretRef: {name: credential, key: key}
---
apiVersion: v1
kind: Secret
metadata:
  name: credential
  namespace: default
stringData:
  key: in-the-wrong-namespace
