apiVersion: apps/v1
kind: Deployment
metadata: { name: api, namespace: backtrail }
spec:
  replicas: 2
  strategy: { rollingUpdate: { maxUnavailable: 0 } }
  selector: { matchLabels: { app.kubernetes.io/name: api } }
  template:
    metadata:
      labels: { app.kubernetes.io/name: api, app.kubernetes.io/part-of: backtrail }
    spec:
      initContainers:
        - name: migrate
          image: registry.example.com/backtrail:0.1.0
          args: [migrate]
          envFrom: [{ configMapRef: { name: settings } }]
          resources: { requests: { cpu: 100m, memory: 128Mi }, limits: { memory: 512Mi } }
          securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: [ALL] } }
          volumeMounts:
            - { name: secrets, mountPath: /etc/backtrail/secrets, readOnly: true }
      containers:
        - name: main
          image: registry.example.com/backtrail:0.1.0
          args: [serve, "--listen=0.0.0.0:8750"]
          env: [{ name: BACKTRAIL_PUBLIC_URL, value: "https://backtrail.example.com" }]
          envFrom: [{ configMapRef: { name: settings } }]
          ports: [{ name: http, containerPort: 8750 }]
          startupProbe: { httpGet: { path: /healthz, port: http }, periodSeconds: 2, failureThreshold: 90 }
          livenessProbe: { httpGet: { path: /healthz, port: http }, timeoutSeconds: 10, failureThreshold: 6 }
          readinessProbe: { httpGet: { path: /readyz, port: http }, timeoutSeconds: 10 }
          # The Ingress goes on sending requests for a moment after a pod is told to stop.
          lifecycle: { preStop: { exec: { command: [sleep, "5"] } } }
          resources: { requests: { cpu: 250m, memory: 512Mi }, limits: { memory: 2Gi } }
      volumes: [{ name: secrets, secret: { secretName: api } }]
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: { matchLabels: { app.kubernetes.io/name: api } }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: api, namespace: backtrail }
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector: { matchLabels: { app.kubernetes.io/name: api } }
---
apiVersion: v1
kind: Service
metadata: { name: api, namespace: backtrail }
spec:
  selector: { app.kubernetes.io/name: api }
  ports: [{ name: http, port: 8750, targetPort: http }]
---
# It selects no pod. An Ingress has no portable way to refuse a path, but can lead it here.
apiVersion: v1
kind: Service
metadata: { name: nowhere, namespace: backtrail }
spec:
  ports: [{ name: http, port: 8750 }]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: api
  namespace: backtrail
  annotations:
    # ingress-nginx refuses a body over 1 MiB by default. The API has limits of its own.
    nginx.ingress.kubernetes.io/proxy-body-size: 1g
    nginx.ingress.kubernetes.io/proxy-request-buffering: "off"
spec:
  tls: [{ hosts: [backtrail.example.com], secretName: ingress-tls }]
  rules:
    - host: backtrail.example.com
      http:
        paths:
          - { path: /metrics, pathType: Prefix, backend: { service: { name: nowhere, port: { name: http } } } }
          - { path: /, pathType: Prefix, backend: { service: { name: api, port: { name: http } } } }
