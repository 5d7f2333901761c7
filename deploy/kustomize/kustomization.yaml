# The chart's defaults as plain manifests. Use it as a base, and set the image in your overlay.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: windlass-system
resources:
  - crd.yaml
  - windlass.yaml
