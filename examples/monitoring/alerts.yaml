# Prometheus alert rules. They expect a scrape job named "postrider". docs/operations.md says what to do for each.
groups:
  - name: postrider
    rules:
      - alert: PostriderDown
        expr: up{job="postrider"} == 0
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} does not answer"}
      - alert: PostriderDependencyDown
        expr: min by (service, dependency) (postrider_dependency_up) == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.service }} cannot write to {{ $labels.dependency }}"}
      - alert: PostriderOutboxBehind
        expr: max by (service, topic) (postrider_outbox_lag_seconds) > 60
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "The {{ $labels.topic }} of {{ $labels.service }} are {{ $value | humanizeDuration }} behind"}
      - alert: PostriderSendingBehind
        expr: max(postrider_oldest_due_seconds) > 300
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "A delivery has been due for {{ $value | humanizeDuration }}"}
      - alert: PostriderBacklogUnknown
        expr: absent(postrider_oldest_due_seconds)
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "No dispatcher can say how far sending is behind"}
      - alert: PostriderRefusingRequests
        expr: sum(rate(postrider_http_answers_total{code=~"5.."}[5m])) / sum(rate(postrider_http_answers_total[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "{{ $value | humanizePercentage }} of requests get a server error"}
      - alert: PostriderAttemptsFailing
        expr: sum(rate(postrider_attempts_total{outcome!="delivered"}[10m])) / sum(rate(postrider_attempts_total[10m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "{{ $value | humanizePercentage }} of attempts fail"}
