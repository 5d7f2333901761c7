apiVersion: kea.unkin.net/v1alpha1
kind: KeaAPI
metadata:
  name: dhcp
spec:
  tokenSecretName: mine
---
apiVersion: v1
kind: Secret
metadata:
  name: mine
stringData:
  other: something-else
