# k8s/preflight makes one of these for each node.
apiVersion: batch/v1
kind: Job
metadata:
  generateName: preflight-
  namespace: backtrail-nodes
  labels: { app.kubernetes.io/name: preflight }
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 600
  ttlSecondsAfterFinished: 3600
  template:
    metadata:
      labels: { app.kubernetes.io/name: preflight }
    spec:
      nodeName: NODE_NAME
      hostPID: true
      restartPolicy: Never
      automountServiceAccountToken: false
      imagePullSecrets: [{ name: registry }]
      securityContext: { seccompProfile: { type: RuntimeDefault } }
      tolerations: [{ operator: Exists }]
      containers:
        - name: main
          image: registry.example.com/backtrail-collector:0.1.0
          command: [backtrail-collector, --check]
          terminationMessagePolicy: FallbackToLogsOnError
          resources: { requests: { cpu: 10m, memory: 64Mi }, limits: { memory: 512Mi } }
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL], add: [BPF, PERFMON, SYS_ADMIN, SYS_NICE] }
            seLinuxOptions: { type: spc_t }
