apiVersion: terdut.ryuvia.com/v1alpha1
kind: TerdutServer
metadata:
  name: pager
spec:
  endpoint: https://terdut.example/
