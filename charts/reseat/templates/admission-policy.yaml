{{- /* RBAC cannot narrow a patch to some fields. These policies allow only what src/moves/requests.rs sends. */}}

{{- /* Binds a policy, then opens it: the caller appends variables and validations. Takes root, resource and operations. */}}
{{- define "reseat.admissionPolicy" -}}
{{- $metadata := include "reseat.metadata" (dict "root" .root "clusterWide" true "suffix" (print "-" .resource)) }}
{{- $prefix := printf "system:serviceaccount:%s:" (include "reseat.namespace" .root) }}
{{- $users := list (include "reseat.serviceAccount" .root | print $prefix) (include "reseat.cleanupAccount" .root | print $prefix) -}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ $metadata }}
spec:
  policyName: {{ ($metadata | fromYaml).metadata.name | quote }}
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ $metadata }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [{{ .resource }}]
        operations: [{{ join ", " .operations }}]
  matchConditions:
    - name: from-reseat
      expression: {{ print "request.userInfo.username in " (toJson $users) | quote }}
{{- end }}

{{- /* A CEL expression: the maps `new` and `old` differ at most in the keys `except`. */}}
{{- define "reseat.sameExcept" -}}
{{ .new }}.all(key, key in {{ toJson .except }} || key in {{ .old }}) &&
{{ .old }}.all(key, key in {{ toJson .except }} || (key in {{ .new }} && {{ .new }}[key] == {{ .old }}[key]))
{{- end }}

{{- if include "reseat.isConfined" . }}
{{- $marked := include "reseat.markedResources" . | fromJsonArray }}
{{- $annotations := dict "new" "variables.annotations" "old" "variables.oldAnnotations" }}
{{- $metadata := dict "new" "dyn(object.metadata)" "old" "dyn(oldObject.metadata)" }}

{{- if has "pods" $marked }}
{{ include "reseat.admissionPolicy" (dict "root" . "resource" "pods" "operations" (list "UPDATE" "DELETE")) }}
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
        {{- set $metadata "except" (list "labels" "annotations" "ownerReferences" "managedFields") | include "reseat.sameExcept" | nindent 8 }}
    - message: reseat may change no label of a pod but pod-template-hash
      reason: Forbidden
      expression: >-
        {{- include "reseat.sameExcept" (dict "new" "variables.labels" "old" "variables.oldLabels" "except" (list "pod-template-hash")) | nindent 8 }}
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
        {{- set $annotations "except" (list "reseat/move" "controller.kubernetes.io/pod-deletion-cost") | include "reseat.sameExcept" | nindent 8 }} &&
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
        {{- include "reseat.sameExcept" (dict "new" "dyn(after)" "old" "dyn(before)" "except" (list "controller")) | nindent 8 }})))
{{- end }}

{{- if has "nodes" $marked }}
{{ include "reseat.admissionPolicy" (dict "root" . "resource" "nodes" "operations" (list "UPDATE")) }}
  variables:
    - {name: annotations, expression: "object.metadata.?annotations.orValue({})"}
    - {name: oldAnnotations, expression: "oldObject.metadata.?annotations.orValue({})"}
  validations:
    - message: reseat may not cordon a node, or change its spec apart from taints
      reason: Forbidden
      expression: >-
        {{- include "reseat.sameExcept" (dict "new" "dyn(object.spec)" "old" "dyn(oldObject.spec)" "except" (list "taints")) | nindent 8 }}
    - message: reseat may change no taint but reseat/avoid:PreferNoSchedule
      reason: Forbidden
      expression: >-
        object.spec.?taints.orValue([]).filter(taint, taint.key != 'reseat/avoid' || taint.effect != 'PreferNoSchedule') ==
        oldObject.spec.?taints.orValue([]).filter(taint, taint.key != 'reseat/avoid' || taint.effect != 'PreferNoSchedule')
    - message: reseat may not change a node's labels, finalizers or other metadata
      reason: Forbidden
      expression: >-
        {{- set $metadata "except" (list "annotations" "managedFields") | include "reseat.sameExcept" | nindent 8 }}
    - message: reseat may change no annotation of a node but reseat/taint
      reason: Forbidden
      expression: >-
        {{- set $annotations "except" (list "reseat/taint") | include "reseat.sameExcept" | nindent 8 }}
{{- end }}
{{- end }}
