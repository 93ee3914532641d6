apiVersion: v2
name: reseat
description: A Kubernetes descheduler that evicts a pod only when the move will help
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [descheduler, scheduler, eviction]
