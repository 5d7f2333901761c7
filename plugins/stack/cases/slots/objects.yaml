apiVersion: locostack.com/v1alpha1
kind: Stack
metadata:
  name: lab
spec: {}
