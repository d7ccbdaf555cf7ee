{{- range $c := include "postrider.components" . | fromJson }}
{{- $settings := include "postrider.settings" (list $ $c) | fromJson }}
{{- $serves := ne $c.name "relay" }}
{{- $stopDelay := $serves | ternary (int $.Values.stopDelaySeconds) 0 }}
{{- $annotations := deepCopy ($.Values.podAnnotations | default dict) }}
{{- if $settings.env.POSTRIDER_CONFIG }}
{{- $_ := set $annotations "checksum/config" (list $.Values.config $.Values.configFiles | toJson | sha256sum) }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "postrider.metadata" (list $ $c) | nindent 2 }}
spec:
  replicas: {{ int $c.values.replicas }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- toYaml $c.selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge dict $c.selector ($.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with $annotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      automountServiceAccountToken: false
      # A Service whose name starts with "postrider" would otherwise add POSTRIDER_* variables.
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add $stopDelay $.Values.gracePeriodSeconds }}
      securityContext:
        {{- toYaml $.Values.podSecurityContext | nindent 8 }}
      {{- range $field := list "serviceAccountName" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- with $.Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      topologySpreadConstraints:
        {{- range list "topology.kubernetes.io/zone" "kubernetes.io/hostname" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- toYaml $c.selector | nindent 14 }}
        {{- end }}
      containers:
        - name: {{ $c.name }}
          image: {{ print $.Values.image.repository ":" (coalesce $c.values.imageTag $.Values.image.tag $.Chart.AppVersion) | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          command: {{ toJson $c.command }}
          env:
            {{- range $name, $value := $settings.env }}
            - name: {{ $name }}
              value: {{ quote $value }}
            {{- end }}
            {{- with $.Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: {{ $c.portName }}
              containerPort: {{ $c.port }}
            - name: metrics
              containerPort: {{ $c.metricsPort }}
          readinessProbe:
            {{- if not $c.backend }}
            httpGet:
              port: http
              path: {{ $c.values.readinessPath | default "/readyz" }}
              scheme: {{ empty $settings.env.POSTRIDER_TLS_CERT_FILE | ternary "HTTP" "HTTPS" }}
            {{- else if $.Values.tls.secretName }}
            # Kubernetes' own gRPC probe does not speak TLS.
            exec:
              command: {{ append $c.command "healthcheck" | toJson }}
            {{- else }}
            grpc:
              port: {{ $c.port }}
            {{- end }}
            periodSeconds: 5
            timeoutSeconds: 4
          # This answers during migrations and outages too, which a restart would not shorten.
          livenessProbe:
            httpGet:
              port: {{ $serves | ternary "metrics" "http" }}
              path: /healthz
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          {{- with $stopDelay }}
          lifecycle:
            preStop:
              sleep:
                seconds: {{ . }}
          {{- end }}
          resources:
            {{- toYaml $c.values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
      {{- with $settings.files }}
          volumeMounts:
            - name: files
              mountPath: /etc/postrider
              readOnly: true
      volumes:
        - name: files
          projected:
            defaultMode: 288 # 0440
            sources:
              {{- toYaml . | nindent 14 }}
      {{- end }}
{{- end }}
