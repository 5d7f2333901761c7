apiVersion: v2
name: windlass
description: One operator that runs Kubernetes controllers as sandboxed WebAssembly plugins
type: application
version: 0.2.0
appVersion: 0.2.0
keywords: [operator, controller, webassembly]
