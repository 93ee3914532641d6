{{/* Which of surge and steer some profile uses, as a JSON object of the true ones. */}}
{{- define "reseat.moves" -}}
{{- $used := dict }}
{{- range $name, $isUsed := (.Values.moves).externalPolicy }}
  {{- if $isUsed }}{{ $_ := set $used $name true }}{{ end }}
{{- end }}

{{- $policy := include "reseat.policy" . | fromYaml }}
{{- $file := dig "policy-config-file" "/policy-dir/policy.yaml" (.Values.cmdOptions | default dict) }}
{{- $hasRecipe := hasKey (.Values.cmdOptions | default dict) "recipe" }}
{{- if and (or $hasRecipe (eq (toString $file) "/policy-dir/policy.yaml")) (kindIs "slice" $policy.profiles) }}
  {{- range $policy.profiles }}
    {{- /* A profile overrides field by field. `merge` would lose its `steer: false`. */}}
    {{- $settings := dict }}
    {{- range list $policy.moves .moves }}
      {{- if kindIs "map" . }}
        {{- range $field, $value := . }}
          {{- if not (kindIs "invalid" $value) }}{{ $_ := set $settings $field $value }}{{ end }}
        {{- end }}
      {{- end }}
    {{- end }}
    {{- if has $settings.surge (list "Preferred" "Required") }}{{ $_ := set $used "surge" true }}{{ end }}
    {{- if eq (toString $settings.steer) "true" }}{{ $_ := set $used "steer" true }}{{ end }}
  {{- end }}
{{- end }}

{{- /* With prediction off, no pod is surged or steered. YAML reads a bare off as false. */}}
{{- if has (dig "prediction" "on" (.Values.cmdOptions | default dict) | toString) (list "off" "false") }}{{ $used = dict }}{{ end }}
{{- toJson $used }}
{{- end }}

{{/* The resources that this release patches, as a JSON array. */}}
{{- define "reseat.markedResources" -}}
{{- $moves := include "reseat.moves" . | fromJson }}
{{- $resources := list }}
{{- if not (get (include "reseat.flags" . | fromJson) "dry-run" | include "reseat.isTrue") }}
  {{- if $moves.steer }}{{ $resources = append $resources "nodes" }}{{ end }}
  {{- if $moves.surge }}{{ $resources = append $resources "pods" }}{{ end }}
{{- end }}
{{- toJson $resources }}
{{- end }}

{{/* The name in this release's marks. No other release has it, and no run by hand, whose name is `reseat`. */}}
{{- define "reseat.fieldManager" -}}
{{ get (.Values.cmdOptions | default dict) "field-manager" | default (printf "%s.%s" (include "reseat.fullname" . | trunc 54) (include "reseat.namespace" .)) }}
{{- end }}

{{/* The RBAC rules for writing and removing marks. Takes root and resources. */}}
{{- define "reseat.markRules" -}}
- apiGroups: [""]
  resources: [{{ join ", " .resources }}]
  verbs: [patch]
{{- if and (has "pods" .resources) (.root.Values.moves).ownerReferencesEnforced }}
- apiGroups: [""]
  resources: [pods]
  verbs: [delete]
{{- end }}
{{- end }}

{{/*
Not empty if the option of that name under `moves` is on. Takes root and name.
`--reuse-values` from a release that had no `moves` leaves the option unset.
*/}}
{{- define "reseat.onByDefault" -}}
{{ if ne (toString (get (.root.Values.moves | default dict) .name)) "false" }}true{{ end }}
{{- end }}

{{/* Not empty if the admission policy is wanted and the cluster has its API. */}}
{{- define "reseat.isConfined" -}}
{{- /* `helm template` knows no kinds, so the version counts too. */}}
{{- $hasApi := or
  (.Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1/ValidatingAdmissionPolicy")
  (semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version) }}
{{- if $hasApi }}{{ include "reseat.onByDefault" (dict "root" . "name" "admissionPolicy") }}{{ end }}
{{- end }}
