{{/*
Every flag that the binary gets, as a JSON object of strings. The arguments, the
roles and the probes all read this, so they cannot disagree.
*/}}
{{- define "reseat.flags" -}}
{{- $flags := dict "policy-config-file" "/policy-dir/policy.yaml" }}
{{- if (.Values.state).enabled }}
  {{- $_ := printf "%s/%s-state" (include "reseat.namespace" .) (include "reseat.fullname" .) | set $flags "state-configmap" }}
{{- end }}
{{- if .Values.schedulerConfig }}
  {{- $_ := set $flags "scheduler-config" "/scheduler-dir/scheduler.yaml" }}
{{- end }}
{{- if .Values.prices }}
  {{- $_ := set $flags "prices" "/prices-dir/prices.yaml" }}
{{- end }}
{{- if include "reseat.moves" . | fromJson }}
  {{- $_ := include "reseat.fieldManager" . | set $flags "field-manager" }}
{{- end }}
{{- $loops := eq .Values.kind "Deployment" }}
{{- if $loops }}
  {{- $_ := required "kind Deployment needs a deschedulingInterval" .Values.deschedulingInterval | set $flags "descheduling-interval" }}
  {{- with .Values.minInterval }}{{ $_ := set $flags "min-interval" . }}{{ end }}
{{- end }}

{{- range $flag, $value := .Values.cmdOptions }}
  {{- if kindIs "invalid" $value }}
    {{- $value = "true" }}
  {{- else if and (eq $flag "prediction") (kindIs "bool" $value) }}
    {{- /* YAML reads a bare on or off as a boolean. */}}
    {{- $value = ternary "on" "off" $value }}
  {{- else if not (kindIs "string" $value) }}
    {{- /* toString would print a million as 1e+06. */}}
    {{- $value = toJson $value }}
  {{- end }}
  {{- $_ := set $flags $flag $value }}
{{- end }}

{{- /* The recipe is in the policy file, so that `paused` and the limits apply to it. */}}
{{- if hasKey $flags "recipe" }}
  {{- $_ := unset $flags "recipe" }}
  {{- $_ := set $flags "policy-config-file" "/policy-dir/policy.yaml" }}
{{- end }}

{{- $election := .Values.leaderElection }}
{{- if and $loops ($election).enabled }}
  {{- $_ := set $flags "leader-elect" "true" }}
  {{- /* resourceNamescape is upstream's older spelling, and wins there too. */}}
  {{- range $flag, $value := dict
    "lease-duration" $election.leaseDuration
    "renew-deadline" $election.renewDeadline
    "retry-period" $election.retryPeriod
    "resource-lock" $election.resourceLock
    "resource-name" $election.resourceName
    "resource-namespace" (coalesce $election.resourceNamescape $election.resourceNamespace) }}
    {{- with $value }}{{ $_ := set $flags (print "leader-elect-" $flag) . }}{{ end }}
  {{- end }}
{{- end }}
{{- toJson $flags }}
{{- end }}

{{/* Not empty if a flag's value means true. */}}
{{- define "reseat.isTrue" -}}
{{ if has (toString . | lower) (list "true" "t" "1") }}true{{ end }}
{{- end }}

{{/* The HTTPS port, or nothing if it is turned off. */}}
{{- define "reseat.port" -}}
{{ include "reseat.flags" . | fromJson | dig "secure-port" 10258 | int | default "" }}
{{- end }}

{{/* The text of policy.yaml, or nothing if the user supplies the ConfigMap. */}}
{{- define "reseat.policy" -}}
{{- $policy := .Values.deschedulerPolicy | default dict | deepCopy }}
{{- $recipe := get (.Values.cmdOptions | default dict) "recipe" }}
{{- $isLegacy := eq (toString .Values.deschedulerPolicyAPIVersion) "descheduler/v1alpha1" }}
{{- /* The chart's own `surge` must not weaken a recipe's, and the older format has none. */}}
{{- if and (or $recipe $isLegacy) (kindIs "map" $policy.moves) (eq (toString $policy.moves.surge) "Preferred") }}
  {{- $_ := unset $policy.moves "surge" }}
  {{- if not $policy.moves }}{{ $_ := unset $policy "moves" }}{{ end }}
{{- end }}
{{- if $recipe }}
  {{- $text := printf "files/recipes/%v.yaml" $recipe | .Files.Get }}
  {{- if not $text }}{{ fail (printf "cmdOptions.recipe: there is no recipe %v; `reseat recipes` lists them" $recipe) }}{{ end }}
  {{- tpl (omit $policy "profiles" "strategies" | mergeOverwrite (fromYaml $text) | toYaml) $ }}
{{- else if $policy }}
  {{- $header := dict "apiVersion" .Values.deschedulerPolicyAPIVersion "kind" "DeschedulerPolicy" }}
  {{- tpl (merge $policy $header | toYaml) $ }}
{{- end }}
{{- end }}

{{/* The text of scheduler.yaml, or nothing. */}}
{{- define "reseat.schedulerConfig" -}}
{{- with .Values.schedulerConfig }}
  {{- if kindIs "string" . }}
    {{- trim . }}
  {{- else }}
    {{- dict "apiVersion" "kubescheduler.config.k8s.io/v1" "kind" "KubeSchedulerConfiguration" | merge (deepCopy .) | toYaml }}
  {{- end }}
{{- end }}
{{- end }}

{{/* Which optional reads the policy and flags call for, as a JSON object. */}}
{{- define "reseat.needs" -}}
{{- $flags := include "reseat.flags" . | fromJson }}
{{- $policy := include "reseat.policy" . | fromYaml }}
{{- $needs := dict }}
{{- $reads := list }}

{{- /* A policy that is supplied from outside, in the older format or not yet plain YAML may need any read. */}}
{{- $readable := and
  (eq (toString $policy.apiVersion) "descheduler/v1alpha2")
  (eq (get $flags "policy-config-file") "/policy-dir/policy.yaml")
  (kindIs "slice" ($policy.profiles | default list))
  (kindIs "slice" ($policy.metricsProviders | default list)) }}
{{- if not $readable }}
  {{- $reads = list "claims" "volumes" "storageClasses" "services" "workloads" "priorityClasses" "metrics" "jobs" "karpenter" }}
  {{- $policy = dict }}
{{- end }}

{{- $placement := list "claims" "volumes" "storageClasses" "services" "workloads" "attachments" "devices" "quotas" "webhooks" }}
{{- if ne (get $flags "prediction") "off" }}
  {{- $reads = concat $reads $placement }}
  {{- if (include "reseat.moves" . | fromJson).surge }}{{ $reads = concat $reads (list "deployments" "networkPolicies") }}{{ end }}
{{- end }}
{{- if get $flags "check-metrics" | include "reseat.isTrue" }}{{ $reads = concat $reads $placement (list "deployments" "karpenter") }}{{ end }}
{{- if not (kindIs "invalid" ($policy.workloadBudget).maxUnavailable) }}{{ $reads = append $reads "workloads" }}{{ end }}
{{- if ($policy.metricsCollector).enabled }}{{ $reads = append $reads "metrics" }}{{ end }}

{{- range $policy.metricsProviders }}
  {{- if eq (toString .source) "KubernetesMetrics" }}{{ $reads = append $reads "metrics" }}{{ end }}
  {{- if eq (toString .source) "Prometheus" }}
    {{- $_ := set $needs "secret" ((.prometheus).authToken).secretReference }}
  {{- end }}
{{- end }}

{{- range $policy.profiles }}
  {{- $enabled := concat (((.plugins).deschedule).enabled | default list) (((.plugins).balance).enabled | default list) }}
  {{- if has "ConsolidateNodes" $enabled }}{{ $reads = append $reads "karpenter" }}{{ end }}
  {{- $checksFit := or (has "RemovePodsViolatingNodeAffinity" $enabled) (has "RemovePodsViolatingTopologySpreadConstraint" $enabled) }}
  {{- range .pluginConfig }}
    {{- if and (eq (toString .name) "DefaultEvictor") .args }}
      {{- $checksFit = or $checksFit .args.nodeFit }}
      {{- if has "JobPods" ((.args.podProtections).defaultDisabled | default list) }}{{ $reads = append $reads "jobs" }}{{ end }}
      {{- if (.args.priorityThreshold).name }}{{ $reads = append $reads "priorityClasses" }}{{ end }}
      {{- if (((.args.podProtections).config).PodsWithPVC).protectedStorageClasses }}{{ $reads = append $reads "claims" }}{{ end }}
    {{- end }}
  {{- end }}
  {{- if $checksFit }}{{ $reads = concat $reads (list "claims" "volumes") }}{{ end }}
{{- end }}

{{- range $reads }}{{ $_ := set $needs . true }}{{ end }}
{{- toJson $needs }}
{{- end }}
