description: Both members are ready.
then:
- description: The upgrade waits for its backup.
  patch:
  - {kind: Database, metadata: {name: shop}, spec: {version: "2"}}
- description: The backup succeeds, and the budget blocks the replica's eviction.
  patch:
  - {kind: Job, metadata: {name: shop-upgrade}, status: {succeeded: 1}}
  failedWrites:
  - {kind: Pod, verb: evict, cause: unavailable, message: it would violate the disruption budget}
- description: The replica is evicted.
  failedWrites: []
- description: It comes back upgraded and becomes the primary. Then the former primary is evicted.
  patch:
  - kind: Pod
    metadata:
      name: shop-1
      labels: {example.windlass.dev/database: shop}
      annotations: {example.windlass.dev/version: "2"}
      ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: shop, uid: members, controller: true}]
    status: {conditions: [{type: Ready, status: "True"}]}
