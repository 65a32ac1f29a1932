apiVersion: batch/v1
kind: Job
metadata: { name: topics, namespace: backtrail }
spec:
  backoffLimit: 20 # Kafka may still be starting
  ttlSecondsAfterFinished: 600
  template:
    metadata:
      labels: { app.kubernetes.io/name: topics, app.kubernetes.io/part-of: backtrail }
    spec:
      restartPolicy: OnFailure
      containers:
        - name: main
          image: registry.example.com/backtrail:0.1.0
          args: [topics, --collector-user=collector, --server-user=server]
          env: [{ name: BACKTRAIL_KAFKA_SASL_USERNAME, value: admin }]
          envFrom: [{ configMapRef: { name: settings } }]
          resources: { requests: { cpu: 50m, memory: 128Mi }, limits: { memory: 256Mi } }
      volumes: [{ name: secrets, secret: { secretName: topics } }]
---
apiVersion: batch/v1
kind: CronJob
metadata: { name: retention, namespace: backtrail }
spec:
  schedule: "17 */6 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      template:
        metadata:
          labels: { app.kubernetes.io/name: retention, app.kubernetes.io/part-of: backtrail }
        spec:
          restartPolicy: OnFailure
          automountServiceAccountToken: false
          enableServiceLinks: false
          imagePullSecrets: [{ name: registry }]
          securityContext: { runAsNonRoot: true, runAsUser: 10001, seccompProfile: { type: RuntimeDefault } }
          containers:
            - name: main
              image: registry.example.com/backtrail:0.1.0
              args: [retention]
              envFrom: [{ configMapRef: { name: settings } }]
              resources: { requests: { cpu: 100m, memory: 128Mi }, limits: { memory: 512Mi } }
              securityContext:
                { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: [ALL] } }
              volumeMounts: [{ name: secrets, mountPath: /etc/backtrail/secrets, readOnly: true }]
          volumes: [{ name: secrets, secret: { secretName: workers } }]
