# Written by `windlass test --update`. A value of <any> matches anything.
Page default/welcome:
  children:
    ConfigMap default/welcome:
      object:
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: welcome
          namespace: default
        data:
          page.txt: |
            Welcome
            Made with Windlass
      ownerReference: true
      state: created
  status:
    conditions:
    - message: everything is as planned
      observedGeneration: 1
      reason: Reconciled
      status: "True"
      type: Ready
    observedGeneration: 1
