apiVersion: v1
kind: Secret
metadata:
  name: terdut-credential
stringData:
  key: replace-me
---
apiVersion: terdut.ryuvia.com/v1alpha1
kind: TerdutServer
metadata:
  name: alerts
spec:
  endpoint: https://terdut.example.com
  credentialsSecretRef:
    name: terdut-credential
    key: key
