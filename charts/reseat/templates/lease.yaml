{{- /*
An uninstall takes the role away before the pod can release the Lease, and a reinstall would stand
by until that expires. Helm deletes a hook's object before it creates it, and again afterwards.
*/}}
{{- $flags := include "reseat.flags" . | fromJson }}
{{- if and (get $flags "leader-elect" | include "reseat.isTrue") (not (get $flags "dry-run" | include "reseat.isTrue")) }}
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: {{ dig "leader-elect-resource-name" "descheduler" $flags | quote }}
  namespace: {{ dig "leader-elect-resource-namespace" "kube-system" $flags | quote }}
  annotations:
    helm.sh/hook: post-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    argocd.argoproj.io/hook: PostDelete
{{- end }}
