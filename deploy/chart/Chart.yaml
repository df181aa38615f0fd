apiVersion: v2
name: salve
description: Repairs Kubernetes machines, pods and the databases on them, when that is safe.
type: application
version: 0.1.1
appVersion: 0.1.1
