# Prometheus rules. The chart puts its own Service's name for `keelson` in the job label.
groups:
  - name: keelson
    rules:
      - alert: KeelsonSecurityRisk
        expr: max by (cluster, namespace, release) (keelson_security_risks{job="keelson"}) > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "A change, a stray or a pod weakens the security of {{ $labels.namespace }}/{{ $labels.release }}."
      - alert: KeelsonStrayFound
        expr: max by (cluster, namespace, release) (keelson_strays{job="keelson"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "An object that no release declares acts on {{ $labels.namespace }}/{{ $labels.release }}."
      - alert: KeelsonReleaseDrifted
        expr: max by (cluster, namespace, release) (keelson_drifted_objects{job="keelson"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.release }} differs from what Helm released."
      - alert: KeelsonFieldContested
        expr: max by (cluster, namespace, release) (max_over_time(keelson_contested_fields{job="keelson"}[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Another client keeps changing a field of {{ $labels.namespace }}/{{ $labels.release }}."
      - alert: KeelsonCorrectionsFailing
        expr: sum by (cluster, namespace, release) (increase(keelson_correction_failures_total{job="keelson"}[10m])) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Keelson cannot restore an object of {{ $labels.namespace }}/{{ $labels.release }}."
      - alert: KeelsonCheckFailing
        expr: max by (cluster, namespace, release) (keelson_check_errors{job="keelson"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Keelson cannot check all of {{ $labels.namespace }}/{{ $labels.release }}."
      - alert: KeelsonReleaseHeld
        expr: max by (cluster, namespace, release) (keelson_release_held{job="keelson"}) > 0
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.release }} is stuck pending or uninstalling, and is not guarded."
      - alert: KeelsonReleaseFailed
        expr: max by (cluster, namespace, release) (keelson_release_failed{job="keelson"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The last revision of {{ $labels.namespace }}/{{ $labels.release }} failed, so it is not healed."
      - alert: KeelsonOutOfTouch
        expr: min by (cluster) (keelson_api_in_touch{job="keelson"}) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "Keelson hears nothing from the cluster {{ $labels.cluster }}, so its reports may be out of date."
      - alert: KeelsonNoLeader
        expr: absent(keelson_leader{job="keelson"} == 1)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No Keelson replica is guarding releases.
      - alert: KeelsonNotificationsLost
        expr: increase(keelson_notification_dropped_events_total{job="keelson"}[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "Keelson has given up on notifications to the receiver {{ $labels.receiver }}."
