apiVersion: kea.unkin.net/v1alpha1
kind: KeaAPI
metadata:
  name: dhcp
spec:
  replicas: 2
  service:
    port: 8080
  resources:
    requests: {cpu: 100m, memory: 32Mi}
    limits: {cpu: 1, memory: 128Mi}
