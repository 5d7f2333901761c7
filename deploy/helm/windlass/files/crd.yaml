apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: controllerplugins.windlass.dev
spec:
  group: windlass.dev
  names:
    kind: ControllerPlugin
    plural: controllerplugins
    shortNames:
    - cplugin
    singular: controllerplugin
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      priority: 0
      type: string
    - jsonPath: .status.conditions[?(@.type=="UpToDate")].status
      name: Up-To-Date
      priority: 0
      type: string
    - jsonPath: .status.conditions[?(@.type=="UpToDate")].reason
      name: Reason
      priority: 0
      type: string
    - jsonPath: .status.active.version
      name: Version
      priority: 0
      type: string
    - jsonPath: .status.rollout.updated
      name: Updated
      priority: 1
      type: integer
    - jsonPath: .spec.image
      name: Image
      priority: 1
      type: string
    - jsonPath: .status.activeDigest
      name: Digest
      priority: 1
      type: string
    - jsonPath: .status.pendingRevision
      name: Pending
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A WebAssembly controller plugin that the Windlass host in this namespace runs.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Which plugin to run, as whom, and on which parents.
            properties:
              http:
                description: Outbound HTTP, which is denied unless it is allowed here.
                nullable: true
                properties:
                  allow:
                    description: |-
                      Origins such as https://api.example.com or https://*.example.com:8443, and for a Go operator also
                      tcp://db.example.com:5432. A loopback or link-local address must be written out.
                    items:
                      pattern: ^(https?|tcp)://[^/?#@ ]+/?$
                      type: string
                    maxItems: 256
                    type: array
                  caBundle:
                    description: Certificates in PEM to trust beside the system's.
                    nullable: true
                    type: string
                  noProxy:
                    description: Origins that are reached without the proxy, written as in allow.
                    items:
                      pattern: ^(https?|tcp)://[^/?#@ ]+/?$
                      type: string
                    maxItems: 256
                    type: array
                  proxy:
                    description: |-
                      The proxy to send requests through, such as http://proxy.example.com:3128. Its user and password are taken from
                      the host's HTTPS_PROXY or HTTP_PROXY, if that names the same proxy.
                    nullable: true
                    pattern: ^(https?|tcp)://[^/?#@ ]+/?$
                    type: string
                type: object
              image:
                description: The OCI reference of the plugin, with a tag or a digest.
                maxLength: 1024
                minLength: 1
                pattern: ^\S+$
                type: string
              imagePullSecrets:
                description: Secrets in this namespace with credentials for the registry.
                items:
                  properties:
                    name:
                      description: The name of a Secret of type kubernetes.io/dockerconfigjson.
                      pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 32
                type: array
              limits:
                description: What one pass may use.
                nullable: true
                properties:
                  children:
                    description: Children in a plan. The default is 2000.
                    format: int32
                    minimum: 1
                    nullable: true
                    type: integer
                  cpuTime:
                    description: Time spent running the plugin's code. The default is 5s.
                    nullable: true
                    pattern: ^([0-9]+(ms|s|m|h))+$
                    type: string
                  httpBodySize:
                    description: The body of an HTTP request or response. The default is 8Mi.
                    nullable: true
                    pattern: ^[0-9]+(Ki|Mi|Gi)?$
                    type: string
                  httpRequests:
                    description: HTTP requests. The default is 100.
                    format: int32
                    minimum: 1
                    nullable: true
                    type: integer
                  logSize:
                    description: Log output. The default is 64Ki.
                    nullable: true
                    pattern: ^[0-9]+(Ki|Mi|Gi)?$
                    type: string
                  memory:
                    description: The plugin's memory. The default is 128Mi, and 512Mi for a Go operator.
                    nullable: true
                    pattern: ^[0-9]+(Ki|Mi|Gi)?$
                    type: string
                  planSize:
                    description: Everything that the plugin hands to the host. The default is 32Mi.
                    nullable: true
                    pattern: ^[0-9]+(Ki|Mi|Gi)?$
                    type: string
                  reads:
                    description: Calls of get and list. The default is 10000.
                    format: int32
                    minimum: 1
                    nullable: true
                    type: integer
                  timeout:
                    description: Time spent in the plugin, including its reads, HTTP calls and sleeps. The default is 30s.
                    nullable: true
                    pattern: ^([0-9]+(ms|s|m|h))+$
                    type: string
                  workers:
                    description: Parents of one controller that are reconciled at once. The default is 16.
                    format: int32
                    maximum: 1024
                    minimum: 1
                    nullable: true
                    type: integer
                type: object
              namespaces:
                description: Cover only the parents in these namespaces, and no cluster-scoped ones. The others keep their children.
                items:
                  pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$
                  type: string
                maxItems: 1000
                type: array
              plainHTTP:
                description: Reach the registry without TLS.
                type: boolean
              pollInterval:
                description: |-
                  How often to ask the registry whether the tag has moved, such as 5m; at most once a second. Without it a tag is
                  resolved again only when image or verify changes.
                nullable: true
                pattern: ^([0-9]+(ms|s|m|h))+$
                type: string
              rollout:
                description: When a new revision is held for approval, and how it reaches the parents.
                nullable: true
                properties:
                  approve:
                    description: The value of status.pendingRevision, to approve the change and the losses that its preview shows.
                    nullable: true
                    type: string
                  canary:
                    description: The parents with these labels are a wave of their own, ahead of the others.
                    nullable: true
                    properties:
                      matchExpressions:
                        description: Requirements that must all hold.
                        items:
                          properties:
                            key:
                              description: The label.
                              type: string
                            operator:
                              description: How the label relates to the values.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              type: string
                            values:
                              description: For In and NotIn.
                              items:
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: Labels that must all have these values.
                        type: object
                    type: object
                    x-kubernetes-validations:
                    - message: an empty selector would put every parent in the first wave; name a label, or remove it
                      rule: (has(self.matchLabels) && size(self.matchLabels) > 0) || (has(self.matchExpressions) && size(self.matchExpressions) > 0)
                  maxDeletions:
                    description: |-
                      How many objects a new revision may delete, replace, strand or take fields from, beyond what the running one
                      would. The default is 0.
                    format: int64
                    minimum: 0
                    nullable: true
                    type: integer
                  maxUpdates:
                    description: How many children it may update, beyond what the running one would. The default is any number.
                    format: int64
                    minimum: 0
                    nullable: true
                    type: integer
                  paused:
                    description: Start no new revision and no further wave. Each parent is still served by the revision that it has.
                    type: boolean
                  progressDeadline:
                    description: How long a wave may take to become healthy before the rollout stops. The default is 10m.
                    nullable: true
                    pattern: ^([0-9]+(ms|s|m|h))+$
                    type: string
                  retry:
                    description: The value of status.rollout.stop.id, to give the stopped wave another deadline.
                    nullable: true
                    type: string
                  skip:
                    description: The value of status.rollout.stop.id, to go on although the parents that are unhealthy now stay so.
                    nullable: true
                    type: string
                  strategy:
                    description: How a revision that changes children reaches the parents. The default is Waves.
                    enum:
                    - Waves
                    - AllAtOnce
                    - null
                    nullable: true
                    type: string
                  undo:
                    description: The name of a revision that is not to run. If the spec asks for it, its parents go back to the one before it.
                    nullable: true
                    type: string
                  waves:
                    description: |-
                      How many of the parents that would change have the new revision after each wave, as a number or a percentage.
                      A last wave takes the rest. The default is 1, 5%, 25%.
                    items:
                      maximum: 1000000000
                      minimum: 1
                      pattern: ^([1-9][0-9]{0,8}|([1-9][0-9]?|100)%)$
                      x-kubernetes-int-or-string: true
                    maxItems: 100
                    type: array
                type: object
              selector:
                description: Cover only the parents with these labels. The others keep their children.
                nullable: true
                properties:
                  matchExpressions:
                    description: Requirements that must all hold.
                    items:
                      properties:
                        key:
                          description: The label.
                          type: string
                        operator:
                          description: How the label relates to the values.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: For In and NotIn.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that must all have these values.
                    type: object
                type: object
              serviceAccountName:
                description: The ServiceAccount in this namespace that the plugin acts as. The default is the name of this object.
                nullable: true
                pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
                type: string
              settings:
                description: The plugin's settings. A change is previewed as new code is.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              suspend:
                description: Stop reconciling and reloading. Children and finalizers stay.
                type: boolean
              verify:
                description: Signature verification.
                nullable: true
                properties:
                  identities:
                    description: Signers whose keyless cosign signature will do.
                    items:
                      properties:
                        issuer:
                          description: The OIDC issuer that the signer logged in with, such as https://token.actions.githubusercontent.com.
                          maxLength: 1024
                          minLength: 1
                          type: string
                        subject:
                          description: The email address or URI in the signer's certificate.
                          maxLength: 1024
                          minLength: 1
                          nullable: true
                          type: string
                        subjectRegExp:
                          description: In place of subject, a regular expression that must match the whole of it.
                          maxLength: 1024
                          minLength: 1
                          nullable: true
                          type: string
                      required:
                      - issuer
                      type: object
                      x-kubernetes-validations:
                      - message: give either subject or subjectRegExp
                        rule: has(self.subject) != has(self.subjectRegExp)
                    maxItems: 32
                    minItems: 1
                    type: array
                  keys:
                    description: Public keys in PEM. The plugin must have a cosign signature by one of them, or by one of the identities.
                    items:
                      type: string
                    maxItems: 32
                    minItems: 1
                    type: array
                  trustedRoot:
                    description: |-
                      The text of a Sigstore trusted_root.json, whose authorities and logs vouch for the identities. The default is
                      that of the public Sigstore instance, as it was when the host was built.
                    maxLength: 131072
                    minLength: 1
                    nullable: true
                    type: string
                type: object
                x-kubernetes-validations:
                - message: name a signer in spec.verify.keys or spec.verify.identities, or remove spec.verify
                  rule: has(self.keys) || has(self.identities)
                - message: spec.verify.trustedRoot is only for spec.verify.identities; add one, or remove it
                  rule: has(self.identities) || !has(self.trustedRoot)
            required:
            - image
            type: object
          status:
            description: What runs, and why the wanted revision does not.
            properties:
              active:
                description: The last good revision, from which the host starts again after a restart.
                nullable: true
                properties:
                  controllers:
                    description: Its controllers.
                    items:
                      properties:
                        finalizers:
                          description: The finalizers that are released from its parents when the plugin is removed.
                          items:
                            type: string
                          type: array
                        name:
                          description: The controller's name in the manifest.
                          type: string
                        parent:
                          description: "The kind of its parents: apiVersion, kind, plural and namespaced."
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - name
                      - parent
                      - finalizers
                      type: object
                    type: array
                  plugin:
                    description: The name in the plugin's manifest.
                    type: string
                  reference:
                    description: Where it was pulled from, after mirrors.
                    type: string
                  resident:
                    description: It is a whole program, such as a Go operator, and declares no controllers.
                    type: boolean
                  revision:
                    description: Names the digest together with the settings.
                    type: string
                  spec:
                    description: The spec that it was accepted under.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  version:
                    description: The version in the plugin's manifest.
                    type: string
                required:
                - revision
                - reference
                - plugin
                - version
                - controllers
                - spec
                type: object
              activeDigest:
                description: The OCI digest of the last good revision.
                nullable: true
                type: string
              conditions:
                description: Ready while some revision works, UpToDate when that is the spec's, and Stalled when the spec's needs a person.
                items:
                  properties:
                    lastTransitionTime:
                      description: When status last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause and the remedy, for people.
                      type: string
                    observedGeneration:
                      description: The generation judged.
                      format: int64
                      type: integer
                    reason:
                      description: The cause, for programs.
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: Ready, UpToDate or Stalled.
                      type: string
                  required:
                  - type
                  - status
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                nullable: true
                type: integer
              pending:
                description: The revision that is held.
                nullable: true
                properties:
                  digest:
                    description: Its OCI digest.
                    type: string
                  record:
                    description: As status.active.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - digest
                - record
                type: object
              pendingRevision:
                description: Names the change that is held, with what it would lose. Copy it to spec.rollout.approve to let it run.
                nullable: true
                type: string
              preview:
                description: What the held revision would do, beyond what the running one would.
                nullable: true
                properties:
                  creates:
                    description: Children that it would create.
                    properties:
                      count:
                        description: How many.
                        format: int64
                        type: integer
                      examples:
                        description: The first few.
                        items:
                          type: string
                        type: array
                    required:
                    - count
                    type: object
                  deletions:
                    description: Children that it would delete or replace.
                    properties:
                      count:
                        description: How many.
                        format: int64
                        type: integer
                      examples:
                        description: The first few.
                        items:
                          type: string
                        type: array
                    required:
                    - count
                    type: object
                  failures:
                    description: Parents on which it fails and the running revision does not.
                    properties:
                      count:
                        description: How many.
                        format: int64
                        type: integer
                      examples:
                        description: The first few.
                        items:
                          type: string
                        type: array
                    required:
                    - count
                    type: object
                  inconclusive:
                    description: Parents for which it needs an HTTP request with side effects, or for which neither revision has a plan.
                    properties:
                      count:
                        description: How many.
                        format: int64
                        type: integer
                      examples:
                        description: The first few.
                        items:
                          type: string
                        type: array
                    required:
                    - count
                    type: object
                  losses:
                    default:
                      count: 0
                    description: Stored objects that would lose fields to its mutators or its conversion.
                    properties:
                      count:
                        description: How many.
                        format: int64
                        type: integer
                      examples:
                        description: The first few.
                        items:
                          type: string
                        type: array
                    required:
                    - count
                    type: object
                  outside:
                    default:
                      count: 0
                    description: Outside resources that it would create, and other HTTP requests with side effects that it would send.
                    properties:
                      count:
                        description: How many.
                        format: int64
                        type: integer
                      examples:
                        description: The first few.
                        items:
                          type: string
                        type: array
                    required:
                    - count
                    type: object
                  parents:
                    description: Parents that both revisions were run on.
                    format: int64
                    type: integer
                  refusals:
                    default:
                      count: 0
                    description: Stored objects that its hooks would refuse, or could not convert.
                    properties:
                      count:
                        description: How many.
                        format: int64
                        type: integer
                      examples:
                        description: The first few.
                        items:
                          type: string
                        type: array
                    required:
                    - count
                    type: object
                  removals:
                    default:
                      count: 0
                    description: Objects from which it would remove fields as it takes them over.
                    properties:
                      count:
                        description: How many.
                        format: int64
                        type: integer
                      examples:
                        description: The first few.
                        items:
                          type: string
                        type: array
                    required:
                    - count
                    type: object
                  stranded:
                    default:
                      count: 0
                    description: Objects that the running revision would clean up one day, and that it would not.
                    properties:
                      count:
                        description: How many.
                        format: int64
                        type: integer
                      examples:
                        description: The first few.
                        items:
                          type: string
                        type: array
                    required:
                    - count
                    type: object
                  updates:
                    description: Children that it would update.
                    properties:
                      count:
                        description: How many.
                        format: int64
                        type: integer
                      examples:
                        description: The first few.
                        items:
                          type: string
                        type: array
                    required:
                    - count
                    type: object
                required:
                - parents
                - creates
                - updates
                - deletions
                - failures
                - inconclusive
                type: object
              previous:
                description: The revision before status.active, which an undo goes back to.
                nullable: true
                properties:
                  digest:
                    description: Its OCI digest.
                    type: string
                  record:
                    description: As status.active.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - digest
                - record
                type: object
              rollout:
                description: The new revision that has some of the parents, while status.active has the others.
                nullable: true
                properties:
                  acceptedLosses:
                    description: For each parent that may lose something, a hash of what was approved or within rollout.maxDeletions.
                    type: string
                  excused:
                    description: Hashes of the parents that stop nothing, since they were unhealthy before or a person has said so.
                    type: string
                  inherited:
                    description: |-
                      Hashes of the parents that came back from the revision which this one replaces. They go first, and count as
                      healthy before, as they were before that one.
                    type: string
                  moved:
                    description: Hashes of the parents that it has, separated by spaces.
                    type: string
                  parents:
                    description: How many parents it changes.
                    format: int64
                    type: integer
                  returning:
                    description: The parents that it has are going back to status.active.
                    type: boolean
                  stop:
                    description: Why no further wave starts.
                    nullable: true
                    properties:
                      id:
                        description: Copy it to spec.rollout.retry or spec.rollout.skip to go on.
                        type: string
                      message:
                        description: Which parents were unhealthy at the deadline, and why.
                        type: string
                    required:
                    - id
                    - message
                    type: object
                  target:
                    description: The new revision.
                    properties:
                      digest:
                        description: Its OCI digest.
                        type: string
                      record:
                        description: As status.active.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    required:
                    - digest
                    - record
                    type: object
                  tracking:
                    default:
                      allowanceUsed: 0
                      approvals: 0
                    description: The parts of status.tracking that each revision has for itself.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  unhealthy:
                    description: How many of those are not yet as healthy as they were before.
                    format: int64
                    type: integer
                  updated:
                    description: How many of them it has.
                    format: int64
                    type: integer
                  waiting:
                    description: Hashes of the parents that it is still to get, in order.
                    type: string
                  wave:
                    description: The number of the present wave, from 1.
                    format: int64
                    type: integer
                  waveStarted:
                    description: When the wave's deadline began to run. Absent while it does not run.
                    nullable: true
                    type: string
                required:
                - target
                - wave
                - parents
                - updated
                - unhealthy
                type: object
              tracking:
                description: What the host has to remember across a restart.
                nullable: true
                properties:
                  abandoned:
                    additionalProperties:
                      items:
                        properties:
                          finalizers:
                            description: The finalizers that are released from its parents when the plugin is removed.
                            items:
                              type: string
                            type: array
                          name:
                            description: The controller's name in the manifest.
                            type: string
                          parent:
                            description: "The kind of its parents: apiVersion, kind, plural and namespaced."
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        required:
                        - name
                        - parent
                        - finalizers
                        type: object
                      type: array
                    description: Finalizers of earlier revisions that are still to be taken off parents, by the plugin's name.
                    type: object
                  absentFields:
                    description: Fields of the plugin's CRDs that the cluster's CRDs have never had while this revision ran.
                    items:
                      type: string
                    nullable: true
                    type: array
                  allowanceUsed:
                    default: 0
                    description: How much of rollout.maxDeletions the parents that came into scope under this revision have used.
                    format: int64
                    type: integer
                  approvals:
                    default: 0
                    description: How many approvals have been used. It is part of the next value to approve, so that none works twice.
                    format: int64
                    type: integer
                  awaitedNamespaces:
                    description: The earlier namespaces in which parents were last seen with a finalizer.
                    items:
                      type: string
                    type: array
                  previewed:
                    description: The parents for which the running revision has been previewed. Any other is previewed before its first pass.
                    nullable: true
                    properties:
                      namespaces:
                        description: Without any, all namespaces and the cluster-scoped parents.
                        items:
                          type: string
                        type: array
                      selector:
                        description: A label selector, as for kubectl.
                        type: string
                    type: object
                  reach:
                    description: What the running revision can clean up. A new one is compared with this if the running one cannot be loaded.
                    items:
                      type: string
                    type: array
                  scopes:
                    description: The latest selectors that the spec has had, with the namespaces that they applied to. Children may be left there.
                    items:
                      description: A set of parents.
                      properties:
                        namespaces:
                          description: Without any, all namespaces and the cluster-scoped parents.
                          items:
                            type: string
                          type: array
                        selector:
                          description: A label selector, as for kubectl.
                          type: string
                      type: object
                    type: array
                  unpreviewed:
                    description: Hashes of further parents that are previewed before their next pass, separated by spaces.
                    type: string
                  watchedNamespaces:
                    description: The namespaces of the spec, and earlier ones in which parents still have a finalizer. Without any, all.
                    items:
                      type: string
                    type: array
                type: object
              webhooks:
                description: The webhooks that every replica serves for it.
                nullable: true
                properties:
                  admission:
                    description: The types of its admission hooks. Each type has a webhook configuration.
                    items:
                      description: In the order in which the API server calls them.
                      enum:
                      - mutate
                      - validate
                      type: string
                    type: array
                  bypassed:
                    description: The first revision has been held, so admission requests are let through with a warning until one runs.
                    type: boolean
                  caBundle:
                    description: The CAs that the API server has to trust, as PEM in base64.
                    nullable: true
                    type: string
                  candidate:
                    description: A verified revision that does not run yet. It answers the conversions that the running one lacks.
                    nullable: true
                    properties:
                      digest:
                        description: Its OCI digest.
                        type: string
                      spec:
                        description: The spec that it was verified under.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    required:
                    - digest
                    - spec
                    type: object
                  conversions:
                    description: The CRDs that it converts.
                    items:
                      type: string
                    type: array
                  migrations:
                    description: How far the stored objects have been rewritten in their CRD's storage version.
                    items:
                      properties:
                        crd:
                          description: The name of the CRD.
                          type: string
                        done:
                          description: Whether the CRD's status.storedVersions has been trimmed, so that the other versions can be dropped.
                          type: boolean
                        error:
                          description: Why the last attempt failed.
                          nullable: true
                          type: string
                        migrated:
                          description: The objects that have been rewritten.
                          format: int64
                          type: integer
                        storageVersion:
                          description: The version in which its objects are being stored.
                          type: string
                        total:
                          description: The objects that there were when it began.
                          format: int64
                          type: integer
                      required:
                      - crd
                      - storageVersion
                      - migrated
                      - total
                      - done
                      type: object
                    type: array
                  versions:
                    additionalProperties:
                      items:
                        type: string
                      type: array
                    description: For each converted CRD, the versions that its objects' managedFields may name.
                    type: object
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
