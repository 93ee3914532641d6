# Objects that set every field in src/wire/types.rs. What must not reach a snapshot says "private".
- apiVersion: v1
  kind: Pod
  metadata:
    name: full
    namespace: shop
    uid: pod-uid
    generation: 3
    creationTimestamp: "2025-01-01T00:00:00Z"
    deletionTimestamp: "2025-01-02T00:00:00Z"
    labels: {app: full}
    annotations: {descheduler.alpha.kubernetes.io/evict: "", example.com/note: private}
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: full, uid: owner-uid, controller: true}]
  spec:
    nodeName: full
    schedulerName: second
    restartPolicy: Never
    os: {name: linux}
    priority: -7
    terminationGracePeriodSeconds: 0
    nodeSelector: {disk: fast}
    overhead: {cpu: 10m}
    resources: {limits: {cpu: "4"}, requests: {cpu: 1500m}}
    schedulingGates: [{name: example.com/gate}]
    resourceClaims: [{name: gpu, resourceClaimName: gpu}, {name: own, resourceClaimTemplateName: gpu}]
    tolerations: [{key: maintenance, operator: Equal, value: soon, effect: NoSchedule}]
    volumes:
      - {name: host, hostPath: {path: /private}}
      - {name: scratch, emptyDir: {medium: Memory}}
      - {name: data, persistentVolumeClaim: {claimName: data}}
      - {name: work, ephemeral: {volumeClaimTemplate: {spec: {storageClassName: fast}}}}
      - {name: vault, csi: {driver: secrets.example.com}}
      - {name: key, secret: {secretName: private}}
    initContainers:
      - {name: sidecar, image: "example.com/sidecar:1", restartPolicy: Always, command: [private]}
    containers:
      - name: app
        image: example.com/app:1
        command: [private]
        args: [private]
        env: [{name: PASSWORD, value: private}]
        readinessProbe: {exec: {command: [private]}}
        startupProbe: {exec: {command: [private]}}
        ports: [{hostPort: 8080, containerPort: 80, protocol: UDP, hostIP: 127.0.0.1}]
        resources: {limits: {memory: 1Gi}, requests: {memory: 129e6, example.com/gpu: "1"}}
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
            - matchExpressions: [{key: disk, operator: In, values: [fast, ""]}]
              matchFields: [{key: metadata.name, operator: NotIn, values: [other]}]
        preferredDuringSchedulingIgnoredDuringExecution:
          - {weight: 5, preference: {matchExpressions: [{key: cheap, operator: Exists}]}}
      podAffinity:
        # An empty selector matches everything, and an absent one nothing.
        requiredDuringSchedulingIgnoredDuringExecution:
          - {topologyKey: zone, labelSelector: {}, namespaces: [shop], namespaceSelector: {}}
          - {topologyKey: rack}
      podAntiAffinity:
        preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 9
            podAffinityTerm:
              topologyKey: zone
              labelSelector: {matchExpressions: [{key: app, operator: DoesNotExist}]}
    topologySpreadConstraints:
      - maxSkew: 2
        topologyKey: zone
        whenUnsatisfiable: DoNotSchedule
        labelSelector: {matchLabels: {app: full}}
        minDomains: 3
        nodeAffinityPolicy: Ignore
        nodeTaintsPolicy: Honor
        matchLabelKeys: [revision]
  status:
    phase: Running
    reason: Evicted
    resize: Deferred
    message: private
    qosClass: Burstable
    startTime: "2025-01-01T00:00:01Z"
    nominatedNodeName: other
    extendedResourceClaimStatus: {resourceClaimName: private}
    conditions:
      - {type: Ready, status: "False", reason: Slow, message: private, lastTransitionTime: "2025-01-01T00:00:02Z"}
      - {type: Initialized, status: "True"}
    containerStatuses:
      - name: app
        restartCount: 4
        state: {waiting: {reason: CrashLoopBackOff, message: private}}
        allocatedResources: {memory: 64Mi}
        resources: {requests: {memory: 32Mi}}
    initContainerStatuses:
      - {name: sidecar, state: {terminated: {exitCode: -1, reason: Error, message: private, finishedAt: "2025-01-01T00:00:03Z"}}}
    ephemeralContainerStatuses:
      - {name: debug, state: {running: {}}}
- apiVersion: v1
  kind: Node
  metadata: {name: full, labels: {disk: fast}, annotations: {example.com/note: private, karpenter.sh/do-not-disrupt: "true"}}
  spec:
    unschedulable: true
    providerID: private
    taints: [{key: maintenance, value: soon, effect: NoSchedule}]
  status:
    capacity: {cpu: "8"}
    allocatable: {cpu: 7500m}
    conditions: [{type: Ready, status: "True", message: private, lastTransitionTime: "2025-01-01T00:00:04Z"}]
    nodeInfo: {kubeletVersion: v1.34.0, machineID: private}
    images: [{names: ["example.com/app:1"], sizeBytes: 5000000000}]
- apiVersion: policy/v1
  kind: PodDisruptionBudget
  metadata: {name: full, namespace: shop, generation: 2}
  spec: {selector: {}, minAvailable: 100%, maxUnavailable: 0, unhealthyPodEvictionPolicy: AlwaysAllow}
  status:
    {observedGeneration: 2, disruptionsAllowed: 1, currentHealthy: 4, desiredHealthy: 3, expectedPods: 4,
     conditions: [{type: DisruptionAllowed, status: "False", reason: SyncFailed, message: private}]}
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: {name: data, namespace: shop}
  spec: {accessModes: [ReadWriteOnce], volumeName: data, storageClassName: fast}
- apiVersion: v1
  kind: PersistentVolume
  metadata: {name: data}
  spec:
    csi: {driver: example.com, volumeHandle: private}
    nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [a]}]}]}}
- apiVersion: v1
  kind: Service
  metadata: {name: full, namespace: shop}
  spec: {clusterIP: None, selector: {app: full}}
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata: {name: full, namespace: shop}
  spec:
    replicas: 0
    selector: {matchLabels: {app: full}}
    template:
      spec:
        resources: {requests: {cpu: "2"}}
        priorityClassName: high
        initContainers: [{name: sidecar, restartPolicy: Always, image: private}]
        containers: [{name: app, command: [private], resources: {requests: {cpu: "1"}}}]
  status: {replicas: 0, conditions: [{type: ReplicaFailure, status: "True", reason: FailedCreate, message: private}]}
- apiVersion: apps/v1
  kind: StatefulSet
  metadata: {name: db, namespace: shop}
  spec: {replicas: 3, selector: {matchLabels: {app: db}}, podManagementPolicy: Parallel, ordinals: {start: 1}}
- apiVersion: v1
  kind: ReplicationController
  metadata: {name: old, namespace: shop}
  spec: {replicas: 2, selector: {app: old}, template: {spec: {containers: [{name: app}]}}}
  status: {replicas: 0, conditions: [{type: ReplicaFailure, status: "False"}]}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: full, namespace: shop, annotations: {example.com/note: private}}
  spec:
    replicas: 3
    minReadySeconds: 10
    strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 2}}
    template: {spec: {containers: [{name: app, command: [private]}]}}
  status: {observedGeneration: 1, replicas: 4, updatedReplicas: 2}
- apiVersion: storage.k8s.io/v1
  kind: StorageClass
  metadata: {name: fast, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}
  provisioner: example.com
  parameters: {key: private}
  volumeBindingMode: WaitForFirstConsumer
  allowedTopologies: [{matchLabelExpressions: [{key: zone, values: [a]}]}]
- apiVersion: v1
  kind: PersistentVolume
  metadata: {name: in-tree}
  spec:
    gcePersistentDisk: {pdName: private}
    awsElasticBlockStore: {volumeID: private}
    cinder: {volumeID: private}
    azureDisk: {diskName: private, diskURI: private}
    portworxVolume: {volumeID: private}
- apiVersion: storage.k8s.io/v1
  kind: CSINode
  metadata: {name: full}
  spec: {drivers: [{name: example.com, nodeID: private, allocatable: {count: 0}}]}
- apiVersion: storage.k8s.io/v1
  kind: VolumeAttachment
  metadata: {name: data}
  spec: {attacher: example.com, nodeName: full, source: {persistentVolumeName: data}}
  status: {attached: true, attachmentMetadata: {device: private}}
- apiVersion: resource.k8s.io/v1
  kind: ResourceClaim
  metadata: {name: gpu, namespace: shop}
  spec:
    devices:
      requests:
        - name: gpu
          exactly:
            deviceClassName: gpu
            selectors: [{cel: {expression: "true"}}]
            allocationMode: ExactCount
            count: 2
            adminAccess: true
            capacity: {requests: {memory: 1Gi}}
        - {name: either, firstAvailable: [{name: private, deviceClassName: gpu}]}
      constraints: [{matchAttribute: example.com/private}]
      config: [{opaque: {driver: example.com, parameters: {key: private}}}]
  status:
    allocation:
      devices: {results: [{request: gpu, driver: example.com, pool: full, device: gpu-0, adminAccess: true}]}
      nodeSelector: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [full]}]}]}
- apiVersion: resource.k8s.io/v1
  kind: ResourceClaimTemplate
  metadata: {name: gpu, namespace: shop}
  spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu}}]}}}
- apiVersion: resource.k8s.io/v1
  kind: DeviceClass
  metadata: {name: gpu}
  spec:
    selectors: [{cel: {expression: "true"}}]
    extendedResourceName: example.com/gpu
    config: [{opaque: {driver: example.com, parameters: {key: private}}}]
- apiVersion: resource.k8s.io/v1
  kind: ResourceSlice
  metadata: {name: full}
  spec:
    driver: example.com
    pool: {name: full, generation: 2, resourceSliceCount: 1}
    nodeName: full
    devices:
      - name: gpu-0
        attributes: {index: {int: 0}, ecc: {bool: false}, model: {string: big}, firmware: {version: 1.2.3}}
        capacity: {memory: {value: 80Gi}}
        consumesCounters: [{counterSet: private}]
        taints: [{key: private, effect: NoSchedule}]
        bindingConditions: [Attached]
        allowMultipleAllocations: true
- apiVersion: v1
  kind: ResourceQuota
  metadata: {name: full, namespace: shop}
  spec:
    scopes: [NotTerminating]
    scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [high]}]}
  status: {hard: {pods: "10"}, used: {pods: "3"}}
- apiVersion: batch/v1
  kind: Job
  metadata: {name: full, namespace: shop}
  spec:
    backoffLimit: 0
    backoffLimitPerIndex: 1
    podFailurePolicy:
      rules:
        - {action: Ignore, onPodConditions: [{type: DisruptionTarget, status: "True"}]}
        - {action: FailJob, onExitCodes: {operator: In, values: [1, 137]}}
    template: {spec: {containers: [{name: app, command: [private]}]}}
  status: {failed: 2, terminating: 1, uncountedTerminatedPods: {failed: [pod-uid]}}
- apiVersion: networking.k8s.io/v1
  kind: NetworkPolicy
  metadata: {name: full, namespace: shop}
  spec:
    podSelector: {matchLabels: {app: full}}
    ingress: [{from: [{podSelector: {matchLabels: {app: web}}, namespaceSelector: {}}]}]
    egress: [{to: [{podSelector: {matchLabels: {app: db}}}]}]
- apiVersion: admissionregistration.k8s.io/v1
  kind: MutatingWebhookConfiguration
  metadata: {name: full}
  webhooks:
    - name: private.example.com
      clientConfig: {service: {namespace: shop, name: gate, path: /private}}
      rules: [{operations: [CREATE], apiGroups: [example.com], apiVersions: [v1], resources: [things], scope: Namespaced}]
      failurePolicy: Ignore
      namespaceSelector: {matchLabels: {team: shop}}
      objectSelector: {matchLabels: {app: full}}
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingWebhookConfiguration
  metadata: {name: full}
  webhooks:
    - name: private.example.com
      clientConfig: {service: {namespace: shop, name: gate, path: /private}}
      rules: [{operations: [CREATE], apiGroups: [example.com], apiVersions: [v1], resources: [things], scope: Namespaced}]
      failurePolicy: Ignore
      namespaceSelector: {matchLabels: {team: shop}}
      objectSelector: {matchLabels: {app: full}}
