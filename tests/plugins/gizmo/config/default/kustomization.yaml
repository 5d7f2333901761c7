namespace: gizmo-system
namePrefix: gizmo-
resources: [../crd, ../rbac, ../manager, ../webhook]
