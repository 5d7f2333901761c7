apiVersion: example.windlass.dev/v1
kind: Database
metadata: {name: shop, uid: database}
spec: {version: "1", members: 2}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: shop
  uid: members
  ownerReferences: [{apiVersion: example.windlass.dev/v1, kind: Database, name: shop, uid: database, controller: true}]
---
apiVersion: v1
kind: Pod
metadata:
  name: shop-0
  labels: {example.windlass.dev/database: shop}
  annotations: {example.windlass.dev/version: "1"}
  ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: shop, uid: members, controller: true}]
status: {conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: shop-1
  labels: {example.windlass.dev/database: shop}
  annotations: {example.windlass.dev/version: "1"}
  ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: shop, uid: members, controller: true}]
status: {conditions: [{type: Ready, status: "True"}]}
