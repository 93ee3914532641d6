{{- if and (eq .Values.kind "Deployment") (or (.Values.service).enabled (.Values.serviceMonitor).enabled) }}
apiVersion: v1
kind: Service
{{ include "reseat.metadata" (dict "root" .) }}
spec:
  clusterIP: None
  {{- with pick (.Values.service | default dict) "ipFamilyPolicy" "ipFamilies" | include "reseat.nonEmpty" }}
  {{- nindent 2 . }}
  {{- end }}
  selector: {{- include "reseat.selector" . | nindent 4 }}
  ports:
    - name: http-metrics
      port: 10258
      targetPort: {{ include "reseat.port" . | required "the Service needs the HTTPS port, but cmdOptions.secure-port is 0" }}
{{- end }}
