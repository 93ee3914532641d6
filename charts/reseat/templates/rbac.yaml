{{- /* Binds the role, then opens it: the caller appends the rules. Takes what reseat.metadata takes and, optionally, account. */}}
{{- define "reseat.role" -}}
{{- $kind := ternary "ClusterRole" "Role" (hasKey . "clusterWide") -}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ include "reseat.metadata" . }}
subjects:
  - kind: ServiceAccount
    name: {{ .account | default (include "reseat.serviceAccount" .root) | quote }}
    namespace: {{ include "reseat.namespace" .root | quote }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ (include "reseat.metadata" . | fromYaml).metadata.name | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
{{ include "reseat.metadata" . }}
rules:
{{- end }}

{{- if (.Values.rbac).create }}
{{- $flags := include "reseat.flags" . | fromJson }}
{{- $needs := include "reseat.needs" . | fromJson }}
{{- $writes := not (get $flags "dry-run" | include "reseat.isTrue") }}
{{- $marked := include "reseat.markedResources" . | fromJsonArray }}
{{- $annotations := dict }}
{{- if $marked }}
  {{- /* cleanup.yaml reads these back in the next upgrade. */}}
  {{- $annotations = dict "reseat/field-manager" (get $flags "field-manager") "reseat/marks" (join "," $marked) }}
{{- end }}
{{ include "reseat.role" (dict "root" . "clusterWide" true "annotations" $annotations) }}
  - apiGroups: [""]
    resources:
      - namespaces
      - nodes
      - pods
      {{- if $needs.claims }}
      - persistentvolumeclaims
      {{- end }}
      {{- if $needs.volumes }}
      - persistentvolumes
      {{- end }}
      {{- if $needs.workloads }}
      - replicationcontrollers
      {{- end }}
      {{- if $needs.services }}
      - services
      {{- end }}
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  {{- if $needs.workloads }}
  - apiGroups: [apps]
    resources: [replicasets, statefulsets]
    verbs: [list, watch]
  {{- end }}
  {{- if $needs.deployments }}
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list, watch]
  {{- end }}
  {{- if $needs.storageClasses }}
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [list, watch]
  {{- end }}
  {{- if $needs.attachments }}
  - apiGroups: [storage.k8s.io]
    resources: [csinodes, volumeattachments]
    verbs: [list, watch]
  {{- end }}
  {{- if $needs.devices }}
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceclaims, resourceclaimtemplates, resourceslices]
    verbs: [list, watch]
  {{- end }}
  {{- if and $needs.jobs (ne (get $flags "prediction") "off") }}
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch]
  {{- end }}
  {{- if $needs.quotas }}
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: [list, watch]
  {{- end }}
  {{- if $needs.webhooks }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [list, watch]
  {{- end }}
  {{- if $needs.networkPolicies }}
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list, watch]
  {{- end }}
  {{- if $needs.karpenter }}
  - apiGroups: [karpenter.sh]
    resources: [nodeclaims, nodepools]
    verbs: [list, watch]
  {{- end }}
  {{- if $needs.priorityClasses }}
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  {{- end }}
  {{- if $needs.metrics }}
  - apiGroups: [metrics.k8s.io]
    resources: [nodes]
    verbs: [list]
  - apiGroups: [metrics.k8s.io]
    resources: [pods]
    verbs: [get]
  {{- end }}
  {{- if $writes }}
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
  {{- end }}
  {{- with $marked }}
  {{- include "reseat.markRules" (dict "root" $ "resources" .) | nindent 2 }}
  {{- end }}

{{- with get $flags "state-configmap" }}
{{ include "reseat.role" (dict "root" $ "suffix" "-state" "namespace" (dir .)) }}
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [{{ base . | quote }}]
    verbs: [get{{ if $writes }}, patch{{ end }}]
{{- end }}

{{- if and $writes (get $flags "leader-elect" | include "reseat.isTrue") }}
{{ include "reseat.role" (dict "root" . "suffix" "-lease" "namespace" (dig "leader-elect-resource-namespace" "kube-system" $flags)) }}
  {{- /* RBAC cannot narrow a create to one name. */}}
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ dig "leader-elect-resource-name" "descheduler" $flags | quote }}]
    verbs: [get, update]
{{- end }}

{{- with $needs.secret }}
{{- $incomplete := "the Prometheus provider's secretReference needs a namespace and a name" }}
{{ include "reseat.role" (dict "root" $ "suffix" "-prometheus-token" "namespace" (required $incomplete .namespace)) }}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ required $incomplete .name | quote }}]
    verbs: [get]
{{- end }}
{{- end }}
