apiVersion: apps/v1
kind: DaemonSet
metadata: { name: collector, namespace: backtrail-nodes }
spec:
  updateStrategy: { rollingUpdate: { maxUnavailable: 10% } }
  selector: { matchLabels: { app.kubernetes.io/name: collector } }
  template:
    metadata:
      labels: { app.kubernetes.io/name: collector, app.kubernetes.io/part-of: backtrail }
    spec:
      hostPID: true # for the command lines of processes that began before it
      priorityClassName: backtrail-collector
      terminationGracePeriodSeconds: 60
      automountServiceAccountToken: false
      enableServiceLinks: false
      imagePullSecrets: [{ name: registry }]
      securityContext: { seccompProfile: { type: RuntimeDefault } }
      tolerations: [{ operator: Exists }]
      nodeSelector: { kubernetes.io/os: linux }
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - { key: kubernetes.io/arch, operator: In, values: [amd64, arm64] }
                  - { key: backtrail/collector, operator: NotIn, values: ["off"] }
      containers:
        - name: main
          image: registry.example.com/backtrail-collector:0.1.0
          env: [{ name: BACKTRAIL_COLLECTOR_HOST_NAME, valueFrom: { fieldRef: { fieldPath: spec.nodeName } } }]
          envFrom: [{ configMapRef: { name: collector-settings } }]
          ports: [{ name: http, containerPort: 8751 }]
          # On a node that cannot run it, the start never ends: the pod stays unready and is not restarted.
          startupProbe: { httpGet: { path: /healthz, port: http }, periodSeconds: 5, failureThreshold: 100000000 }
          livenessProbe: { httpGet: { path: /healthz, port: http }, timeoutSeconds: 5, failureThreshold: 6 }
          readinessProbe: { httpGet: { path: /readyz, port: http }, timeoutSeconds: 5 }
          resources: { requests: { cpu: 50m, memory: 128Mi }, limits: { memory: 512Mi } }
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL], add: [BPF, PERFMON, SYS_ADMIN, SYS_NICE] }
            seLinuxOptions: { type: spc_t }
          volumeMounts:
            - { name: secrets, mountPath: /etc/backtrail/secrets, readOnly: true }
            - { name: state, mountPath: /var/lib/backtrail-collector }
            - { name: etc, mountPath: /host/etc, readOnly: true }
      volumes:
        - { name: secrets, secret: { secretName: collector } }
        - { name: state, hostPath: { path: /var/lib/backtrail-collector, type: DirectoryOrCreate } }
        # The folder, since useradd replaces /etc/passwd and some hosts have none.
        - { name: etc, hostPath: { path: /etc, type: Directory } }
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: { name: backtrail-collector }
value: 1000000
description: A full node is the last one to leave unwatched.
