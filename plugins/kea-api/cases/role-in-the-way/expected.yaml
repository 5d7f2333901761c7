# Written by `windlass test --update`. A value of <any> matches anything.
KeaAPI default/dhcp:
  children:
    Deployment default/dhcp:
      message: it waits for Secret default/dhcp-token (child "token")
      state: blocked
    Role default/dhcp:
      message: "conflict: it exists and is not owned by this parent; delete it, use another name, or let the plugin adopt it"
      state: failed
    RoleBinding default/dhcp:
      message: it waits for Role default/dhcp (child "role")
      state: blocked
    Secret default/dhcp-token:
      message: it waits for RoleBinding default/dhcp (child "binding")
      state: blocked
    Service default/dhcp:
      message: it waits for Deployment default/dhcp (child "deployment")
      state: blocked
    ServiceAccount default/dhcp:
      object:
        apiVersion: v1
        kind: ServiceAccount
        metadata:
          labels:
            app.kubernetes.io/instance: dhcp
            app.kubernetes.io/managed-by: kea-operator
            app.kubernetes.io/name: kea-api
          name: dhcp
          namespace: default
      ownerReference: true
      state: created
  next: retry
  status:
    conditions:
    - message: "Role default/dhcp: conflict: it exists and is not owned by this parent; delete it, use another name, or let the plugin adopt it"
      observedGeneration: 1
      reason: ReconcileError
      status: "False"
      type: Ready
    endpoint: http://dhcp.default.svc:8080
    observedGeneration: 1
    phase: Error
    readyReplicas: 0
