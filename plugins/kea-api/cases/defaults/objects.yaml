apiVersion: kea.unkin.net/v1alpha1
kind: KeaAPI
metadata:
  name: dhcp
spec: {}
