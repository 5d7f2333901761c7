description: An empty spec gets six children, and the status follows the Deployment.
then:
- description: A replica becomes ready.
  patch:
  - {kind: Deployment, metadata: {name: dhcp}, status: {readyReplicas: 1}}
- description: It is scaled to zero.
  patch:
  - {kind: KeaAPI, metadata: {name: dhcp}, spec: {replicas: 0}}
  - {kind: Deployment, metadata: {name: dhcp}, status: {readyReplicas: null}}
