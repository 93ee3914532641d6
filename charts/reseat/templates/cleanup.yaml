{{- /*
Hooks that run `reseat cleanup` when the right to patch pods or nodes goes away.

reseat still runs during a pre- hook, and can start a move just after it. So the Job runs again
as a post- hook, when reseat can no longer write. By then the release's role is gone, which is
why the hooks bring an account and a role of their own.
*/}}

{{- define "reseat.cleanupAccount" -}}
{{ include "reseat.fullname" . }}-cleanup
{{- end }}

{{- /*
Argo CD 2.10 runs a Helm hook on deletion only if `post-delete` is its one event. Its own annotation
says the same, but hides Helm's from a sync, so an upgrade's hooks go without. Takes the events.
*/}}
{{- define "reseat.argoHook" -}}
{{- $isForUninstall := and (has "post-delete" .) (not (has "pre-upgrade" .)) }}
{{- ternary (dict "argocd.argoproj.io/hook" "PostDelete") dict $isForUninstall | toJson }}
{{- end }}

{{- /* Takes root, occasion, events, account and manager. */}}
{{- define "reseat.cleanupJob" -}}
{{- $values := .root.Values }}
{{- /* A Job's name becomes a label, which has 63 characters. */}}
{{- $name := printf "%s-cleanup-%s" (include "reseat.fullname" .root | trunc 45 | trimSuffix "-") .occasion }}
{{- /* A Job that fails stays, with its log. */}}
{{- $hook := dict "helm.sh/hook" (join "," .events) "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $_ := include "reseat.argoHook" .events | fromJson | merge $hook }}
{{- $ownToken := not $values.automountServiceAccountToken -}}
---
apiVersion: batch/v1
kind: Job
{{ include "reseat.metadata" (dict "root" .root "name" $name "annotations" $hook) }}
spec:
  backoffLimit: 2
  activeDeadlineSeconds: 240
  template:
    metadata:
      {{- /* Not the selector's labels: the Service and the disruption budget must not count this pod. */}}
      labels: {{- merge (dict "app.kubernetes.io/name" "reseat-cleanup" "app.kubernetes.io/instance" .root.Release.Name) ($values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with $values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ .account | quote }}
      {{- if kindIs "bool" $values.automountServiceAccountToken }}
      automountServiceAccountToken: {{ $values.automountServiceAccountToken }}
      {{- end }}
      enableServiceLinks: false
      restartPolicy: Never
      {{- $pod := pick $values "dnsConfig" "imagePullSecrets" "nodeSelector" "priorityClassName" "tolerations" }}
      {{- $_ := set $pod "securityContext" $values.podSecurityContext }}
      {{- $_ := set $pod "volumes" (and $ownToken $values.extraServiceAccountVolumes) }}
      {{- with ($values.affinity).nodeAffinity }}{{ $_ := set $pod "affinity" (dict "nodeAffinity" .) }}{{ end }}
      {{- with include "reseat.nonEmpty" $pod }}
      {{- nindent 6 . }}
      {{- end }}
      containers:
        - name: cleanup
          image: {{ include "reseat.image" .root | quote }}
          args: [cleanup, {{ print "--only-manager=" .manager | quote }}]
          {{- $container := pick $values "command" "resources" "securityContext" }}
          {{- $_ := set $container "imagePullPolicy" $values.image.pullPolicy }}
          {{- $_ := set $container "volumeMounts" (and $ownToken $values.extraServiceAccountVolumeMounts) }}
          {{- with include "reseat.nonEmpty" $container }}
          {{- nindent 10 . }}
          {{- end }}
{{- end }}

{{- if include "reseat.onByDefault" (dict "root" . "name" "cleanup") }}
{{- $marked := include "reseat.markedResources" . | fromJsonArray }}
{{- $manager := include "reseat.fieldManager" . }}
{{- $releaseAccount := include "reseat.serviceAccount" . }}

{{- if not (.Values.rbac).create }}
  {{- /* The roles are the user's, so no upgrade takes them away. */}}
  {{- if $marked }}
{{ include "reseat.cleanupJob" (dict "root" . "occasion" "uninstall" "events" (list "pre-delete") "account" $releaseAccount "manager" $manager) }}
  {{- end }}
{{- else }}
  {{- $account := include "reseat.cleanupAccount" . }}
  {{- $events := list }}
  {{- $resources := $marked }}

  {{- if $marked }}
    {{- $events = list "pre-delete" "post-delete" }}
{{ include "reseat.cleanupJob" (dict "root" . "occasion" "uninstall" "events" $events "account" $account "manager" $manager) }}
  {{- end }}

  {{- /* What the installed role allows. `helm template` and Argo CD look nothing up, and need cleanupOnUpgrade. */}}
  {{- $installed := lookup "rbac.authorization.k8s.io/v1" "ClusterRole" "" (include "reseat.fullname" .) | dig "metadata" "annotations" dict }}
  {{- $markedBefore := get $installed "reseat/marks" | splitList "," | compact }}
  {{- $cleansOnUpgrade := false }}
  {{- range $markedBefore }}
    {{- if not (has . $marked) }}{{ $cleansOnUpgrade = true }}{{ end }}
  {{- end }}
  {{- /* No later hook would know the marks under the old name. */}}
  {{- if and $markedBefore (ne (get $installed "reseat/field-manager") $manager) }}{{ $cleansOnUpgrade = true }}{{ end }}
  {{- if (.Values.moves).cleanupOnUpgrade }}
    {{- $cleansOnUpgrade = true }}
    {{- $markedBefore = list "nodes" "pods" }}
  {{- end }}
  {{- if $cleansOnUpgrade }}
    {{- $upgrade := list "pre-upgrade" "post-upgrade" }}
    {{- $events = concat $events $upgrade }}
    {{- $resources = concat $resources $markedBefore | uniq | sortAlpha }}
{{ include "reseat.cleanupJob" (dict "root" . "occasion" "upgrade" "events" $upgrade "account" $account "manager" (get $installed "reseat/field-manager" | default $manager)) }}
  {{- end }}

  {{- if $events }}
    {{- $hook := dict "helm.sh/hook" (join "," $events) "helm.sh/hook-weight" "-1" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded,hook-failed" }}
    {{- $_ := include "reseat.argoHook" $events | fromJson | merge $hook }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "reseat.metadata" (dict "root" . "name" $account "annotations" $hook) }}
{{ include "reseat.role" (dict "root" . "clusterWide" true "name" $account "account" $account "annotations" $hook) }}
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [list, watch]
  {{- include "reseat.markRules" (dict "root" . "resources" $resources) | nindent 2 }}
  {{- end }}

  {{- /*
  A rollback runs the hooks of the revision that it returns to, which may have no moves and must
  then grant nothing. So this Job borrows the account of the revision that is being left.
  Where `lookup` finds not even a built-in role, there is no Helm release to roll back.
  */}}
  {{- if and (lt (len $marked) 2) (lookup "rbac.authorization.k8s.io/v1" "ClusterRole" "" "view") }}
{{ include "reseat.cleanupJob" (dict "root" . "occasion" "rollback" "events" (list "pre-rollback") "account" $releaseAccount "manager" $manager) }}
  {{- end }}
{{- end }}
{{- end }}
