# Made from charts/reseat by deploy/render.sh. Set the image before you apply it.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "reseat"
  namespace: "kube-system"
  labels:
    app.kubernetes.io/instance: reseat
    app.kubernetes.io/name: reseat
    app.kubernetes.io/version: 0.1.0
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: "reseat"
  namespace: "kube-system"
  labels:
    app.kubernetes.io/instance: reseat
    app.kubernetes.io/name: reseat
    app.kubernetes.io/version: 0.1.0
data:
  policy.yaml: |
    apiVersion: descheduler/v1alpha2
    kind: DeschedulerPolicy
    moves:
      surge: Preferred
    profiles:
    - name: default
      pluginConfig:
      - args:
          podProtections:
            extraEnabled:
            - PodsWithPVC
        name: DefaultEvictor
      - args:
          includingInitContainers: true
          podRestartThreshold: 100
          states:
          - CrashLoopBackOff
        name: RemovePodsHavingTooManyRestarts
      - name: RemovePodsViolatingNodeTaints
      - args:
          nodeAffinityType:
          - requiredDuringSchedulingIgnoredDuringExecution
        name: RemovePodsViolatingNodeAffinity
      - name: RemovePodsViolatingInterPodAntiAffinity
      - name: RemoveDuplicates
      - name: RemovePodsViolatingTopologySpreadConstraint
      - args:
          targetThresholds:
            cpu: 50
            memory: 50
            pods: 50
          thresholds:
            cpu: 20
            memory: 20
            pods: 20
        name: LowNodeUtilization
      plugins:
        balance:
          enabled:
          - RemoveDuplicates
          - RemovePodsViolatingTopologySpreadConstraint
          - LowNodeUtilization
        deschedule:
          enabled:
          - RemovePodsHavingTooManyRestarts
          - RemovePodsViolatingNodeTaints
          - RemovePodsViolatingNodeAffinity
          - RemovePodsViolatingInterPodAntiAffinity
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: "reseat-state"
  namespace: "kube-system"
  labels:
    app.kubernetes.io/instance: reseat
    app.kubernetes.io/name: reseat
    app.kubernetes.io/version: 0.1.0
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "reseat"
  labels:
    app.kubernetes.io/instance: reseat
    app.kubernetes.io/name: reseat
    app.kubernetes.io/version: 0.1.0
  annotations:
    reseat/field-manager: reseat.kube-system
    reseat/marks: pods
rules:
  - apiGroups: [""]
    resources:
      - namespaces
      - nodes
      - pods
      - persistentvolumeclaims
      - persistentvolumes
      - replicationcontrollers
      - services
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [replicasets, statefulsets]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [csinodes, volumeattachments]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceclaims, resourceclaimtemplates, resourceslices]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: [list, watch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "reseat"
  labels:
    app.kubernetes.io/instance: reseat
    app.kubernetes.io/name: reseat
    app.kubernetes.io/version: 0.1.0
  annotations:
    reseat/field-manager: reseat.kube-system
    reseat/marks: pods
subjects:
  - kind: ServiceAccount
    name: "reseat"
    namespace: "kube-system"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "reseat"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "reseat-state"
  namespace: "kube-system"
  labels:
    app.kubernetes.io/instance: reseat
    app.kubernetes.io/name: reseat
    app.kubernetes.io/version: 0.1.0
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: ["reseat-state"]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "reseat-state"
  namespace: "kube-system"
  labels:
    app.kubernetes.io/instance: reseat
    app.kubernetes.io/name: reseat
    app.kubernetes.io/version: 0.1.0
subjects:
  - kind: ServiceAccount
    name: "reseat"
    namespace: "kube-system"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: "reseat-state"
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: "reseat"
  namespace: "kube-system"
  labels:
    app.kubernetes.io/instance: reseat
    app.kubernetes.io/name: reseat
    app.kubernetes.io/version: 0.1.0
spec:
  concurrencyPolicy: Forbid
  schedule: '*/2 * * * *'
  jobTemplate:
    spec:
      backoffLimit: 0
      template:
        metadata:
          labels:
            app.kubernetes.io/instance: reseat
            app.kubernetes.io/name: reseat
        spec:
          serviceAccountName: "reseat"
          enableServiceLinks: false
          restartPolicy: Never
          priorityClassName: system-cluster-critical
          securityContext:
            seccompProfile:
              type: RuntimeDefault
          containers:
            - name: reseat
              image: "reseat:0.1.0"
              imagePullPolicy: IfNotPresent
              args:
                - "--field-manager=reseat.kube-system"
                - "--policy-config-file=/policy-dir/policy.yaml"
                - "--state-configmap=kube-system/reseat-state"
                - "--v=3"
              command:
              - /bin/reseat
              livenessProbe:
                failureThreshold: 3
                httpGet:
                  path: /healthz
                  port: 10258
                  scheme: HTTPS
                initialDelaySeconds: 5
                periodSeconds: 20
                timeoutSeconds: 5
              ports:
              - containerPort: 10258
                protocol: TCP
              resources:
                limits:
                  cpu: 500m
                  memory: 256Mi
                requests:
                  cpu: 50m
                  memory: 96Mi
              securityContext:
                allowPrivilegeEscalation: false
                capabilities:
                  drop:
                  - ALL
                privileged: false
                readOnlyRootFilesystem: true
                runAsNonRoot: true
                runAsUser: 1000
              volumeMounts:
                - name: policy-volume
                  mountPath: /policy-dir
                  readOnly: true
          volumes:
            - name: policy-volume
              configMap:
                name: "reseat"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: "reseat-pods"
  labels:
    app.kubernetes.io/instance: reseat
    app.kubernetes.io/name: reseat
    app.kubernetes.io/version: 0.1.0
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [UPDATE, DELETE]
  matchConditions:
    - name: from-reseat
      expression: "request.userInfo.username in [\"system:serviceaccount:kube-system:reseat\",\"system:serviceaccount:kube-system:reseat-cleanup\"]"
  variables:
    - {name: labels, expression: "object.metadata.?labels.orValue({})"}
    - {name: oldLabels, expression: "oldObject.metadata.?labels.orValue({})"}
    - {name: annotations, expression: "object.metadata.?annotations.orValue({})"}
    - {name: oldAnnotations, expression: "oldObject.metadata.?annotations.orValue({})"}
    - {name: owners, expression: "object.metadata.?ownerReferences.orValue([]).filter(owner, owner.kind != 'Deployment')"}
    - {name: oldOwners, expression: "oldObject.metadata.?ownerReferences.orValue([]).filter(owner, owner.kind != 'Deployment')"}
    - {name: keepers, expression: "object.metadata.?ownerReferences.orValue([]).filter(owner, owner.kind == 'Deployment')"}
    - {name: oldKeepers, expression: "oldObject.metadata.?ownerReferences.orValue([]).filter(owner, owner.kind == 'Deployment')"}
    - {name: hash, expression: "variables.labels[?'pod-template-hash'].orValue('')"}
    - {name: oldHash, expression: "variables.oldLabels[?'pod-template-hash'].orValue('')"}
    - {name: mark, expression: "variables.annotations[?'reseat/move'].orValue('')"}
    - {name: oldMark, expression: "variables.oldAnnotations[?'reseat/move'].orValue('')"}
    - {name: changesMark, expression: "variables.mark != variables.oldMark"}
  validations:
    - message: reseat may not delete a pod
      reason: Forbidden
      expression: request.operation != 'DELETE'
    - message: reseat may not change a pod's spec
      reason: Forbidden
      expression: object.spec == oldObject.spec
    - message: reseat may not change a pod's finalizers or other metadata
      reason: Forbidden
      expression: >-
        dyn(object.metadata).all(key, key in ["labels","annotations","ownerReferences","managedFields"] || key in dyn(oldObject.metadata)) &&
        dyn(oldObject.metadata).all(key, key in ["labels","annotations","ownerReferences","managedFields"] || (key in dyn(object.metadata) && dyn(object.metadata)[key] == dyn(oldObject.metadata)[key]))
    - message: reseat may change no label of a pod but pod-template-hash
      reason: Forbidden
      expression: >-
        variables.labels.all(key, key in ["pod-template-hash"] || key in variables.oldLabels) &&
        variables.oldLabels.all(key, key in ["pod-template-hash"] || (key in variables.labels && variables.labels[key] == variables.oldLabels[key]))
    - message: reseat may only remove pod-template-hash as it marks a pod, and restore the value in its mark
      reason: Forbidden
      expression: >-
        variables.labels[?'pod-template-hash'] == variables.oldLabels[?'pod-template-hash'] ||
        ('pod-template-hash' in variables.labels
        ? variables.oldMark.contains('"hash":"' + variables.hash + '"')
        : variables.mark.contains('"hash":"' + variables.oldHash + '"'))
    - message: reseat may change no annotation of a pod but reseat/move and, along with that, pod-deletion-cost
      reason: Forbidden
      expression: >-
        variables.annotations.all(key, key in ["reseat/move","controller.kubernetes.io/pod-deletion-cost"] || key in variables.oldAnnotations) &&
        variables.oldAnnotations.all(key, key in ["reseat/move","controller.kubernetes.io/pod-deletion-cost"] || (key in variables.annotations && variables.annotations[key] == variables.oldAnnotations[key])) &&
        (variables.changesMark ||
        variables.annotations[?'controller.kubernetes.io/pod-deletion-cost'] ==
        variables.oldAnnotations[?'controller.kubernetes.io/pod-deletion-cost'])
    - message: reseat may only give a pod to its own Deployment as it releases it, and take it back
      reason: Forbidden
      expression: >-
        variables.keepers == variables.oldKeepers || (variables.changesMark && variables.hash != variables.oldHash &&
        variables.keepers.all(keeper, variables.hash == '' && keeper.apiVersion == 'apps/v1' &&
        variables.oldOwners.exists(owner, owner.kind == 'ReplicaSet' && owner.name.startsWith(keeper.name))))
    - message: reseat may change no other owner of a pod, only a ReplicaSet's controller flag along with reseat/move
      reason: Forbidden
      expression: >-
        size(variables.owners) == size(variables.oldOwners) &&
        variables.oldOwners.all(before, variables.owners.exists(after, after == before || (
        variables.changesMark && before.apiVersion == 'apps/v1' && before.kind == 'ReplicaSet' &&
        dyn(after).all(key, key in ["controller"] || key in dyn(before)) &&
        dyn(before).all(key, key in ["controller"] || (key in dyn(after) && dyn(after)[key] == dyn(before)[key])))))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: "reseat-pods"
  labels:
    app.kubernetes.io/instance: reseat
    app.kubernetes.io/name: reseat
    app.kubernetes.io/version: 0.1.0
spec:
  policyName: "reseat-pods"
  validationActions: [Deny]
